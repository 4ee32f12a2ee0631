// A hub's pages: parts that follow what happens, and durations that count up.

import { fetchMarkup, inTurn } from "./address.js";

const PAUSE_MS = 150;

const part = document.querySelector("[data-follows]");
// The hub's clock decides how long something has lasted, and this machine's may differ.
let aheadMs = Date.now() - Date.parse(part?.dataset.follows);
let shown;

function lasting(seconds) {
  const minutes = Math.floor(seconds / 60);
  if (minutes < 1) return `${Math.max(0, Math.floor(seconds))}s`;
  return minutes < 60 ? `${minutes}m` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

function count() {
  for (const time of part.querySelectorAll("time.lasting")) {
    time.textContent = lasting((Date.now() - aheadMs - Date.parse(time.dateTime)) / 1000);
  }
}

async function refresh() {
  const page = await fetchMarkup(location.href);
  const fresh = page.querySelector("[data-follows]");
  aheadMs = Math.min(aheadMs, Date.now() - Date.parse(fresh.dataset.follows));
  if (fresh.innerHTML === shown) return; // So a selection or a tooltip stays.
  shown = fresh.innerHTML;
  const focused = part.querySelector(":focus")?.getAttribute("href");
  part.replaceChildren(...fresh.children);
  if (focused) part.querySelector(`[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  document.title = page.querySelector("title").textContent;
  count();
}

if (part) {
  document.addEventListener("provevi:changed", inTurn(refresh, PAUSE_MS));
  setInterval(count, 1000);
  count();
}
