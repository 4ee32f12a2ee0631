// A session's page.

import "./session_keys.js";
import { complete, follow, goTo, watch } from "./session_loading.js";
import { copy, isLive, keepingPlace, makeCurrent, markWords, reveal, session, showPlace, toEnd } from "./session_places.js";

const menu = session.querySelector(".menu");
const hideTools = session.querySelector(".hide-tools");

function land() {
  const id = location.hash.slice(1) || session.dataset.at;
  if (!/^[0-9a-f]{16}$/.test(id)) return isLive() && toEnd();
  goTo(id, (row) => {
    reveal(row);
    if (id === session.dataset.at) markWords(row, new URLSearchParams(location.search).get("q") ?? "");
  });
}

function visit(id) {
  const address = new URL(location);
  address.searchParams.set("at", id);
  address.searchParams.delete("q");
  address.hash = id;
  history.replaceState(history.state, "", address);
  goTo(id);
}

document.addEventListener("click", (event) => {
  const near = (selector) => event.target.closest(selector);
  if (!near(".menu summary")) menu.open = false;
  if (!near("#session") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (near(".row")) makeCurrent(near(".row"));
  if (near("[data-copy]")) copy(near("[data-copy]").dataset.copy, "command");
  else if (near("#to-latest")) toEnd();
  else if (near("rect[data-at]")) visit(near("rect").dataset.at);
  else if (near(".overview a")) {
    event.preventDefault();
    visit(near("a").hash.slice(1));
  } else if (near("[data-copy-link]")) {
    event.preventDefault();
    copy(near("a").href, "link");
  }
});

menu.addEventListener("keydown", (event) => event.key === "Escape" && (menu.open = false));

// By now the switch has been thrown, so the place is taken with it thrown back.
hideTools.addEventListener("change", () => {
  const isHiding = hideTools.checked;
  hideTools.checked = !isHiding;
  keepingPlace(() => (hideTools.checked = isHiding), { without: ".run *" });
});

document.addEventListener("provevi:changed", ({ detail }) => {
  if (!detail.sessions || detail.sessions.includes(session.dataset.id)) follow();
});

let frame;
addEventListener("scroll", () => {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(showPlace);
}, { passive: true });
addEventListener("hashchange", () => location.hash !== "#main" && land());

// The browser would scroll to the fragment by itself, later, and away from the marked words.
if (document.readyState !== "complete") {
  addEventListener("load", () => session.querySelector(".is-current mark")?.scrollIntoView({ block: "center" }));
}
if ("partial" in session.dataset) complete();
land();
showPlace();
watch();
