// Fill each element that has `data-later` with what is at that address.

import { fetchMarkup } from "./address.js";

export function failure(error) {
  const notice = document.createElement("p");
  Object.assign(notice, { className: "notice bad", role: "alert", textContent: error.message });
  return notice;
}

async function load(place, address = place.dataset.later) {
  const hadFocus = place.contains(document.activeElement);
  try {
    place.replaceChildren(await fetchMarkup(address));
  } catch (error) {
    const again = document.createElement("button");
    Object.assign(again, { className: "button", type: "button", textContent: "Try again" });
    again.dataset.reload = address;
    place.replaceChildren(failure(error), again);
  }
  if (hadFocus) Object.assign(place, { tabIndex: -1 }).focus({ preventScroll: true });
}

export function loadAll(root) {
  for (const place of root.querySelectorAll("[data-later]")) load(place);
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-reload]");
  if (button) load(button.closest("[data-later]"), button.dataset.reload);
});
document.querySelectorAll(".inspected, .evidence").forEach(loadAll);
