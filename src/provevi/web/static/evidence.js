// "Verify now": the recorder has another process check the ledger.

import { fetchMarkup } from "./address.js";
import { failure } from "./inspector_loading.js";

const button = document.getElementById("verify");
const outcome = document.getElementById("verification");

button.addEventListener("click", async () => {
  if (outcome.ariaBusy) return;
  const label = button.textContent;
  button.textContent = "Verifying…";
  outcome.ariaBusy = "true";
  try {
    const request = { method: "POST", headers: { "Provevi-Action": "verify" } };
    const response = await fetch(button.dataset.address, request).catch(() => null);
    if (!response?.ok) throw Error("The check left no result. Run provevi verify to see why.");
    const fresh = await fetchMarkup(location.pathname);
    outcome.replaceChildren(...fresh.getElementById(outcome.id).children);
  } catch (error) {
    outcome.querySelector("[role=alert]")?.remove();
    outcome.prepend(failure(error));
  }
  button.textContent = label;
  outcome.ariaBusy = null;
});
