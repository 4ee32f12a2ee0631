// The keys within a transcript.

import { goTo } from "./session_loading.js";
import { copy, current, currentInView, firstInView, isShown, moveTo, parts, session } from "./session_places.js";

/** Move to the next or the previous of these rows. A part that isn't loaded is entered. */
function step(direction, selector = ".row:not(.is-silent)") {
  const box = current()?.getBoundingClientRect();
  const from = box && box.bottom > 0 && box.top < innerHeight && isShown(current()) ? current() : null;
  const all = [...parts.querySelectorAll(`${selector}, .is-current, .part:empty`)].filter(isShown);
  const next = from ? all[all.indexOf(from) + direction] : firstInView();
  if (next?.matches(".row")) moveTo(next);
  else if (next) goTo(next.id.slice(5), moveTo);
}

function stepTurn(direction) {
  const turns = [...session.querySelectorAll(".timeline .of-turn")];
  const inView = session.querySelector(".timeline [aria-current]");
  const own = turns.find((turn) => turn.id === `strip-${currentInView()?.id}`);
  const next = turns[turns.indexOf(own ?? inView) + direction];
  if (next) goTo(next.id.slice(6), (row) => moveTo(row, "start"));
}

function toggle() {
  const fold = current()?.querySelector(":scope > details");
  if (fold) fold.open = !fold.open;
}

const action = (selector) => current()?.querySelector(`:scope > .actions > ${selector}`);

const KEYS = {
  j: () => step(1),
  k: () => step(-1),
  n: () => stepTurn(1),
  p: () => stepTurn(-1),
  o: toggle,
  Enter: toggle,
  t: () => session.querySelector(".hide-tools").click(),
  i: () => action("[data-inspect]")?.click(),
  c: () => current() && copy(action("[data-copy-link]").href, "link"),
};

let previous;

// On the window, so that the frame's own keys come first.
addEventListener("keydown", (event) => {
  const isChord = previous === "g";
  previous = event.key;
  if (isChord || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest("input:not([type=checkbox]), select, textarea, dialog")) return;
  if (event.key === "Enter" && event.target.closest("a, button, summary, input")) return;
  if (!Object.hasOwn(KEYS, event.key)) return;
  event.preventDefault();
  KEYS[event.key]();
});
