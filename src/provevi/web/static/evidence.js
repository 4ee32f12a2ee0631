// "Verify now": the recorder has another process check the ledger, and answers with the outcome.

import { failure, fetchFragment } from "./inspector_loading.js";

const button = document.getElementById("verify");
const outcome = document.getElementById("verification");

button.addEventListener("click", async () => {
  if (outcome.ariaBusy) return;
  const label = button.textContent;
  button.textContent = "Verifying…";
  outcome.ariaBusy = "true";
  try {
    const request = { method: "POST", headers: { "Provevi-Action": "verify" } };
    outcome.innerHTML = await fetchFragment(button.dataset.address, request);
  } catch (error) {
    outcome.querySelector("[role=alert]")?.remove();
    outcome.prepend(failure(error));
  }
  button.textContent = label;
  outcome.ariaBusy = null;
});
