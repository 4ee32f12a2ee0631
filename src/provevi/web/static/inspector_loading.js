// Fill each element that has `data-load` with what is at that address.

const UNREACHABLE = "The recorder doesn't answer. Run provevi up.";

/** Return a fragment's HTML, or throw with words for the viewer. */
export async function fetchFragment(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw Error(UNREACHABLE);
  });
  const html = await response.text();
  if (response.ok) return html;
  const refusal = new DOMParser().parseFromString(html, "text/html");
  throw Error(refusal.querySelector("main p")?.textContent ?? response.statusText);
}

export function failure(error) {
  const notice = document.createElement("p");
  Object.assign(notice, { className: "notice bad", role: "alert", textContent: error.message });
  return notice;
}

async function load(place, address = place.dataset.load) {
  const hadFocus = place.contains(document.activeElement);
  try {
    place.innerHTML = await fetchFragment(address);
  } catch (error) {
    const again = document.createElement("button");
    Object.assign(again, { className: "button", type: "button", textContent: "Try again" });
    again.dataset.reload = address;
    place.replaceChildren(failure(error), again);
  }
  if (hadFocus) Object.assign(place, { tabIndex: -1 }).focus({ preventScroll: true });
}

export function loadAll(root) {
  for (const place of root.querySelectorAll("[data-load]")) load(place);
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-reload]");
  if (button) load(button.closest("[data-load]"), button.dataset.reload);
});
document.querySelectorAll(".inspected, .evidence").forEach(loadAll);
