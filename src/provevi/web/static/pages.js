// Forms that send themselves, cards that load later, and the overview that stays current.

import { fetchMarkup, inTurn, withQuery } from "./address.js";

const OVERVIEW_MS = 1000;

/** Go to the form's address, without the fields that are empty. */
export function send(form, action = location.pathname) {
  location.assign(withQuery(action, Object.fromEntries(new FormData(form))));
}

for (const form of document.querySelectorAll("form[data-instant]")) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    send(form);
  });
  form.addEventListener("change", ({ target }) => {
    if (target.name === "since") form.elements.until?.remove(); // A period replaces both ends.
    if (target.type !== "text") send(form);
  });
}

for (const card of document.querySelectorAll("[data-load]")) {
  fetchMarkup(card.dataset.load).then(
    (markup) => card.replaceWith(markup),
    (error) => (card.querySelector("[role=status]").textContent = error.message),
  );
}

const overview = document.getElementById("overview");
if (overview) {
  const refresh = inTurn(async () => {
    if (!overview.offsetParent) return;
    const fresh = (await fetchMarkup(location.href)).getElementById("overview");
    const focused = overview.querySelector(":focus")?.getAttribute("href");
    overview.replaceChildren(...fresh.children);
    if (focused) overview.querySelector(`[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  }, OVERVIEW_MS);
  document.addEventListener("provevi:changed", () => setTimeout(refresh, 100)); // After the list.
}
