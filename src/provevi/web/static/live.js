// Hear which sessions have changed. A browser has six connections to a server, so a hidden tab
// gives up its own, and catches up from its cursor when it is shown again.

import { ADVICE, link } from "./address.js";

const LONGEST_RETRY_MS = 5000;
const notice = document.getElementById("connection");

let cursor = document.documentElement.dataset.cursor;
let source, retry;
let failures = 0;

/** `sessions` is null if any may have changed. */
export function announce(sessions, from = "server") {
  document.dispatchEvent(new CustomEvent("provevi:changed", { detail: { sessions, from } }));
}

function hear(event) {
  const changes = JSON.parse(event.data);
  cursor = changes.cursor;
  document.documentElement.dataset.live = "on";
  notice.textContent = "";
  // Whatever was asked during the outage went unanswered.
  if (failures) announce(null);
  else if (event.type === "changed") announce(changes.sessions);
  failures = 0;
}

function disconnect() {
  clearTimeout(retry);
  source?.close();
  document.documentElement.dataset.live = "off";
}

function fail() {
  disconnect();
  // The first failure may only be the page being left.
  if (failures++) notice.textContent = `Not connected, so this page is no longer live.${ADVICE}`;
  retry = setTimeout(connect, Math.min(500 * failures, LONGEST_RETRY_MS));
}

function connect() {
  disconnect();
  if (document.hidden) return;
  source = new EventSource(link(["events"], { cursor }));
  source.addEventListener("cursor", hear);
  source.addEventListener("changed", hear);
  source.addEventListener("error", fail);
}

if (cursor !== undefined) {
  document.addEventListener("visibilitychange", connect);
  connect();
}
