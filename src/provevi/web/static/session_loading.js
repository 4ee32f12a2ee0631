// Fetch what is marked `data-lazy` as it nears the screen, and follow a session that changes.

import { merge, parse } from "./session_merging.js";
import { keepingPlace, parts, reveal, session, tell } from "./session_places.js";

const PARTS_AT_ONCE = 4;
const RETRY_MS = 3000;

class Gone extends Error {}

const near = new Set();
const observer = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) near[isIntersecting ? "add" : "delete"](target);
    near.forEach((element) => element.matches(".body") && loadBody(element));
    loadParts();
  },
  { rootMargin: "1500px 0px" },
);

export function watch() {
  for (const element of parts.querySelectorAll("[data-lazy]")) {
    observer.unobserve(element); // It then reports afresh.
    observer.observe(element);
  }
}

async function get(address, query = []) {
  const response = await fetch(query.length ? `${address}?${new URLSearchParams(query)}` : address);
  if (response.status === 404) throw new Gone("That is no longer in the store.");
  if (!response.ok) throw new Error(response.statusText);
  return response.text();
}

function failed(error, retry) {
  if (error instanceof Gone) return tell(error.message);
  tell("The transcript couldn't be loaded. Trying again…");
  setTimeout(retry, RETRY_MS);
}

// One request at a time, so that an older answer never lands on a newer one.
let queue = Promise.resolve();

function inTurn(job) {
  let isWaiting = false;
  return function request() {
    if (isWaiting) return;
    isWaiting = true;
    queue = queue
      .then(() => ((isWaiting = false), job()))
      .catch((error) => failed(error, request));
  };
}

function show(html, { follows, appends } = {}) {
  keepingPlace(() => {
    for (const drawn of parse(html)) {
      const shown = document.getElementById(drawn.id);
      if (shown) merge(shown, drawn);
      else if (appends) parts.append(drawn);
    }
  }, { follows });
  watch();
}

const naming = (part, as) => [[as, part.id.slice(5)], ["period", part.dataset.period]];

function settle(element) {
  near.delete(element);
  observer.unobserve(element);
}

const loadParts = inTurn(async () => {
  const distance = (part) => {
    const { top, bottom } = part.getBoundingClientRect();
    return Math.max(0, top - innerHeight, -bottom);
  };
  const wanted = [...near]
    .filter((element) => element.isConnected && element.matches(".part[data-lazy]"))
    .sort((a, b) => distance(a) - distance(b))
    .slice(0, PARTS_AT_ONCE);
  if (!wanted.length) return;
  const html = await get(session.dataset.parts, wanted.flatMap((part) => naming(part, "id")));
  wanted.forEach(settle);
  show(html);
  // One that didn't come has been cut differently since.
  const gone = wanted.filter((part) => part.hasAttribute("data-lazy"));
  gone.forEach((part) => part.remove());
  if (gone.length) renew();
  loadParts();
});

async function loadBody(body) {
  const { lazy, version } = body.dataset;
  settle(body);
  if (!lazy) return;
  try {
    const html = await get(lazy);
    if (body.dataset.version !== version) return;
    delete body.dataset.lazy;
    body.innerHTML = html;
  } catch (error) {
    failed(error, watch);
  }
}

let renewal;
let renewalMs = 0; // How long the last one took.

/** Bring the header, the overview and each part's version up to date. */
const renew = inTurn(async () => {
  const start = performance.now();
  renewal = null;
  show(await getOrReload(session.dataset.renewed), { follows: true });
  renewalMs = performance.now() - start;
});

/** A long session's page comes with only the turns near its first screen. */
export const complete = inTurn(async () => {
  const start = performance.now();
  show(await getOrReload(session.dataset.renewed));
  renewalMs = performance.now() - start;
  delete session.dataset.partial;
});

/** A session mostly changes at its end, so that comes first. The rest costs more in a long one. */
export const follow = inTurn(async () => {
  renewal ??= setTimeout(renew, Math.min(4 * renewalMs, 2000));
  const last = parts.lastElementChild;
  if (!last?.firstChild) return;
  const html = await getOrReload(session.dataset.parts, naming(last, "since"));
  show(html, { follows: true, appends: true });
});

/** A session that was erased mustn't stay on the screen. */
const getOrReload = (...request) =>
  get(...request).catch((error) => {
    if (error instanceof Gone) location.reload();
    throw error;
  });

/** Go to an activity, wherever it is. */
export function goTo(id, then = reveal) {
  const find = () => parts.querySelector(`.row[id="${CSS.escape(id)}"]`);
  if (find()) return then(find());
  inTurn(async () => {
    const part = document.getElementById(`part-${id}`);
    show(await get(session.dataset.parts, part ? naming(part, "at") : [["at", id]]));
    if (find()) then(find());
  })();
}
