// Search as you type.

import { fetchMarkup, link } from "./address.js";
import { send } from "./pages.js";

const TYPING_MS = 80;

const dialog = document.getElementById("palette");
const form = dialog.querySelector("form");
const input = form.elements.q;
const hits = dialog.querySelector(".palette-hits");
const controls = dialog.querySelector(".controls");
const options = () => [...hits.querySelectorAll("[role=option]")];
const chosen = () => hits.querySelector("[aria-selected=true]");

let asking, answered;

export function openPalette() {
  if (dialog.open) return dialog.close();
  document.querySelector("dialog[open]")?.close();
  dialog.showModal();
  input.select();
  ask(0);
  if (controls.children.length) return;
  fetchMarkup(link(["search", "controls"])).then(
    (markup) => controls.replaceChildren(markup),
    () => {}, // The hits fail too, and say why.
  );
}

function ask(delayMs) {
  asking?.abort();
  const { signal } = (asking = new AbortController());
  hits.ariaBusy = "true";
  answered = answer(delayMs, signal).then((markup) => {
    if (signal.aborted) return;
    hits.replaceChildren(markup);
    hits.ariaBusy = "false";
    hits.scrollTop = 0;
    input.ariaExpanded = String(options().length > 0);
    choose(options()[0]);
  });
}

async function answer(delayMs, signal) {
  await new Promise((done) => setTimeout(done, delayMs));
  try {
    return await fetchMarkup(link(["search", "hits"], Object.fromEntries(new FormData(form))), signal);
  } catch (error) {
    const notice = document.createElement("p");
    return Object.assign(notice, { className: "notice bad", role: "alert", textContent: error.message });
  }
}

function choose(option) {
  chosen()?.removeAttribute("aria-selected");
  if (!option) return input.removeAttribute("aria-activedescendant");
  option.ariaSelected = "true";
  input.setAttribute("aria-activedescendant", option.id);
}

form.addEventListener("input", () => ask(TYPING_MS));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  send(form, form.action);
});
form.addEventListener("keydown", async (event) => {
  if (event.isComposing || event.target.type !== "text") return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    event.preventDefault();
    const all = options();
    choose(all.at((all.indexOf(chosen()) + step) % all.length));
    chosen()?.scrollIntoView({ block: "nearest" });
  } else if (event.key === "Enter" && !event.shiftKey) {
    event.preventDefault();
    await answered; // Not a hit for what was typed before.
    chosen()?.click();
  }
});
hits.addEventListener("pointermove", ({ target }) => choose(target.closest("[role=option]") ?? chosen()));
hits.addEventListener("click", (event) => {
  // A hit on this very page only moves within it.
  if (event.target.closest("a") && !event.ctrlKey && !event.metaKey) dialog.close();
});
