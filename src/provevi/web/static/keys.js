// The keys of every page. dialogs.html lists them.

import { openNeighbour } from "./list.js";
import { openPalette } from "./palette.js";

const THEMES = ["system", "light", "dark"];
const SEQUENCE_MS = 1500;

const root = document.documentElement;
const themeButton = document.getElementById("switch-theme");
let goUntil = 0;

function showTheme() {
  const name = root.dataset.theme ?? "system";
  themeButton.lastElementChild.textContent = name[0].toUpperCase() + name.slice(1);
  themeButton.ariaLabel = `Theme: ${name}`;
}

/** The first press always makes a change that shows. */
function switchTheme() {
  const order = matchMedia("(prefers-color-scheme: dark)").matches ? THEMES : THEMES.toReversed();
  root.dataset.theme = order[(order.indexOf(root.dataset.theme ?? "system") + 1) % order.length];
  showTheme();
  try {
    localStorage.setItem("provevi:theme", root.dataset.theme);
  } catch {
    // Storage is switched off, so it lasts for this page.
  }
}

/** A transcript has these keys for itself. */
function step(by) {
  const links = [...document.querySelectorAll(".at-home .roster-rows a, [data-steps] a")];
  const at = links.indexOf(document.activeElement);
  links[at < 0 ? 0 : at + by]?.focus();
}

const showKeys = () => document.getElementById("keys").showModal();

const ACTIONS = {
  "?": showKeys,
  "]": () => openNeighbour(1),
  "[": () => openNeighbour(-1),
  d: switchTheme,
  g: () => (goUntil = Date.now() + SEQUENCE_MS),
  j: () => step(1),
  k: () => step(-1),
};

function press(event) {
  if ((event.ctrlKey || event.metaKey) && !event.altKey && event.key?.toLowerCase() === "k") {
    event.preventDefault();
    return openPalette();
  }
  // Some keyboards need AltGr or Option for brackets.
  const isCommand = event.metaKey || (event.ctrlKey && !event.altKey) || (event.altKey && /\w/.test(event.key));
  // A dialog that has just closed may keep the focus until the next frame.
  const taker = event.target.closest?.("input, select, textarea, dialog:modal");
  if (isCommand || (taker && !taker.closest("dialog:not([open])"))) return;
  const place = Date.now() < goUntil && document.querySelector(`[data-go="${CSS.escape(event.key)}"]`);
  goUntil = 0;
  if (!place) return ACTIONS[event.key]?.();
  event.stopPropagation();
  place.click();
}

addEventListener("keydown", press, { capture: true });
themeButton.addEventListener("click", switchTheme);
document.getElementById("open-keys").addEventListener("click", showKeys);
document.getElementById("open-search").addEventListener("click", (event) => {
  if (event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  openPalette();
});
for (const dialog of document.querySelectorAll("dialog.overlay")) {
  dialog.addEventListener("keydown", (event) => event.stopPropagation()); // From the page behind.
  dialog.addEventListener("mousedown", ({ target }) => target === dialog && dialog.close());
  dialog.querySelector("[data-close]").addEventListener("click", () => dialog.close());
}
if (/Mac|iP/.test(navigator.platform)) {
  for (const key of document.querySelectorAll("kbd")) if (key.textContent === "Ctrl K") key.textContent = "⌘ K";
}
showTheme();
