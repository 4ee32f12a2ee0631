// Where the reader is: the current row, the scroll position, and the turn in view.

export const session = document.getElementById("session");
export const parts = document.getElementById("parts");

const scroller = document.scrollingElement;
const toLatest = document.getElementById("to-latest");

export const isLive = () => Boolean(session.querySelector(".headline .live-state"));
export const isShown = (element) => element.checkVisibility();
export const current = () => parts.querySelector(".is-current");

const isAtEnd = () => scroller.scrollHeight - scroller.scrollTop - innerHeight < 40;
const topEdge = () => Math.max(0, session.firstElementChild.getBoundingClientRect().bottom);

export function currentInView() {
  const top = current()?.getBoundingClientRect().top;
  return top > 0 && top < innerHeight ? current() : undefined;
}

export function toEnd() {
  scrollTo(0, scroller.scrollHeight);
}

/** Return the first row in view, or else the first part. */
export function firstInView(without) {
  const edge = topEdge();
  const inView = (element) => {
    const { top, bottom } = element.getBoundingClientRect();
    return bottom > edge && top < innerHeight && isShown(element);
  };
  const seen = [...parts.children].filter(inView);
  const rows = seen.flatMap((part) => [...part.querySelectorAll(".row:not(:has([open] > .thread))")]);
  return rows.find((row) => !(without && row.matches(without)) && inView(row)) ?? seen[0];
}

/** Change the transcript without moving what is being read. A reader at its end stays there. */
export function keepingPlace(change, { follows = false, without } = {}) {
  const isInView = !without && currentInView();
  const sticks = isAtEnd() && (follows || (scroller.scrollTop > 0 && !isInView));
  const anchor = isInView ? current() : firstInView(without);
  const before = anchor?.getBoundingClientRect().top;
  change();
  if (sticks) toEnd();
  else if (anchor?.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - before);
  showPlace();
}

export function makeCurrent(row) {
  current()?.classList.remove("is-current");
  row.classList.add("is-current");
  requestAnimationFrame(showPlace);
}

export function moveTo(row, block = "nearest") {
  makeCurrent(row);
  row.focus({ preventScroll: true });
  row.scrollIntoView({ block: row.offsetHeight > innerHeight / 2 ? "start" : block });
}

/** Open a row, and all that hides it. */
export function reveal(row) {
  if (row.closest(".run")) session.querySelector(".hide-tools").checked = false;
  for (let fold = row; (fold = fold.parentElement.closest("details")); ) fold.open = true;
  for (const fold of row.querySelectorAll(":scope > details")) fold.open = true;
  moveTo(row, "start");
}

export function markWords(row, query) {
  const words = query.match(/[\p{L}\p{N}_]+/gu)?.slice(0, 12);
  if (!words) return;
  const pattern = new RegExp(words.sort((a, b) => b.length - a.length).join("|"), "giu");
  const walker = document.createTreeWalker(row, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode);
  for (const text of texts.filter((each) => each.parentElement.closest(".prose, .body"))) {
    for (const found of [...text.data.matchAll(pattern)].reverse()) {
      const range = new Range();
      range.setStart(text, found.index);
      range.setEnd(text, found.index + found[0].length);
      range.surroundContents(document.createElement("mark"));
    }
  }
  for (const fold of row.querySelectorAll(".unchanged:has(mark)")) fold.open = true;
  row.querySelector("mark")?.scrollIntoView({ block: "center" });
}

/** Mark the turn in view in the timeline. */
export function showPlace() {
  toLatest.hidden = !isLive() || isAtEnd();
  // After a jump, the end of the turn before still shows above the row.
  let part = (currentInView() ?? firstInView())?.closest("#parts > .part");
  const strip = () => document.getElementById(part.id.replace("part", "strip"));
  while (part && !strip()) part = part.previousElementSibling;
  if (!part || strip().hasAttribute("aria-current")) return;
  const list = strip().parentElement;
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  strip().setAttribute("aria-current", "true");
  const offset = strip().offsetTop - list.scrollTop;
  if (offset < 0 || offset > list.clientHeight - 40) list.scrollTop += offset - list.clientHeight / 3;
}

let fading;

export function tell(message) {
  const told = document.getElementById("told");
  told.textContent = message;
  clearTimeout(fading);
  fading = setTimeout(() => (told.textContent = ""), 2500);
}

export async function copy(text, what) {
  try {
    await navigator.clipboard.writeText(text);
    tell(`Copied the ${what}`);
  } catch {
    prompt(`Copy the ${what}:`, text); // Only a secure page has a clipboard.
  }
}
