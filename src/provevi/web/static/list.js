// The list of sessions: its place, more rows as it scrolls, and live rows.

import { fetchMarkup, inTurn, withQuery } from "./address.js";
import { announce } from "./live.js";
import { localiseTimes } from "./times.js";

const PAGE_ROWS = 50;
const STATES_MS = 15_000; // An agent that is killed records nothing.
const PLACE = "provevi:list";

const rows = document.querySelector(".roster-rows");
const items = (root = rows) => [...root.querySelectorAll("[data-session]")];
const current = rows?.querySelector("[aria-current]")?.parentElement.dataset.session;
const start = Number(new URLSearchParams(location.search).get("skip"));
const nearEnd = new IntersectionObserver(
  (seen) => seen.some((each) => each.isIntersecting) && extend(),
  { root: rows, rootMargin: "400px" },
);

export function openNeighbour(step) {
  if (!rows) return;
  const all = items();
  const at = all.findIndex((item) => item.dataset.session === current);
  all[at < 0 ? 0 : at + step]?.firstElementChild.click();
}

async function fetchRows(query) {
  const fresh = await fetchMarkup(withQuery(rows.dataset.source, query));
  localiseTimes(fresh.querySelector(".roster-rows"));
  const own = items(fresh).find((item) => item.dataset.session === current);
  own?.firstElementChild.setAttribute("aria-current", "page");
  return fresh;
}

function watchEnd() {
  nearEnd.disconnect();
  rows.querySelectorAll(".roster-more").forEach((more) => nearEnd.observe(more));
}

const extend = inTurn(async () => {
  const fresh = await fetchRows({ skip: start + items().length });
  const known = new Set(items().map((item) => item.dataset.session));
  const added = [...fresh.querySelectorAll("li")].filter((item) => !known.has(item.dataset.session));
  rows.querySelector(".roster-more")?.replaceWith(...added);
  watchEnd();
}, 0);

// A row that hasn't changed stays in the page, and so keeps the focus and a click that has begun.
const refresh = inTurn(async () => {
  const fresh = await fetchRows({ skip: start, rows: Math.max(items().length, PAGE_ROWS) });
  const before = new Map(items().map((item) => [item.dataset.session, item]));
  const focused = document.activeElement.closest(".roster-rows li")?.dataset.session;
  const restated = [];
  const wanted = [...fresh.querySelectorAll("li")].map((item) => {
    const old = before.get(item.dataset.session);
    if (old && summary(old) !== summary(item)) restated.push(item.dataset.session);
    return old?.isEqualNode(item) ? old : item;
  });
  const kept = new Set(wanted);
  [...rows.children].filter((item) => !kept.has(item)).forEach((item) => item.remove());
  let next = rows.firstElementChild;
  for (const item of wanted) {
    if (item === next) next = next.nextElementSibling;
    else rows.insertBefore(item, next);
  }
  if (focused) items().find((item) => item.dataset.session === focused)?.firstElementChild.focus({ preventScroll: true });
  document.querySelector(".roster-count").replaceWith(fresh.querySelector(".roster-count"));
  addChoices(fresh);
  watchEnd();
  if (restated.length) announce(restated, "list"); // These change without any activity.
}, 50);

const summary = (item) => item.dataset.state + item.querySelector(".row-title").textContent;

/** A new session may bring a new project, agent or model to filter by. */
function addChoices(fresh) {
  for (const select of fresh.querySelector("template").content.querySelectorAll("select")) {
    const shown = document.querySelector(".roster form").elements[select.name];
    if (shown.length !== select.length) shown.replaceChildren(...select.options);
  }
}

function restorePlace() {
  try {
    const { source, top } = JSON.parse(sessionStorage.getItem(PLACE)) ?? {};
    if (source === rows.dataset.source) rows.scrollTop = top;
    addEventListener("pagehide", () => {
      if (!rows.offsetParent) return; // On a phone, a session's page hides the list.
      sessionStorage.setItem(PLACE, JSON.stringify({ source: rows.dataset.source, top: rows.scrollTop }));
    });
  } catch {
    // Storage is switched off.
  }
  const row = rows.querySelector("[aria-current]")?.getBoundingClientRect();
  const frame = rows.getBoundingClientRect();
  if (row) rows.scrollTop += Math.max(0, row.bottom + 6 - frame.bottom) + Math.min(0, row.top - 6 - frame.top);
}

if (rows) {
  restorePlace();
  watchEnd();
  rows.parentElement.addEventListener("click", ({ target }) => {
    if (target.matches("[data-clear]")) target.href = location.pathname; // The session stays open.
  });
  document.addEventListener("provevi:changed", ({ detail }) => detail.from !== "list" && refresh());
  setInterval(() => {
    if (!document.hidden && rows.querySelector(".live-state")) refresh();
  }, STATES_MS);
}
