// A link with `data-inspect` opens in a drawer beside the page, whose address gains `?inspect=`.

import { fetchMarkup, withQuery } from "./address.js";
import { failure, loadAll } from "./inspector_loading.js";

const ROOT = document.documentElement.dataset.root;
const NAME = /^(activities\/[0-9a-f]+|entries\/\d+(\?from=[0-9a-f]+)?)$/;

const drawer = Object.assign(document.createElement("dialog"), { id: "inspector" });
drawer.ariaLabel = "Inspector";
drawer.innerHTML = `
  <div class="drawer-bar">
    <a class="button plain">Open as a page</a>
    <button class="button plain" type="button">Close <kbd>Esc</kbd></button>
  </div>
  <div class="drawer-body"></div>`;
document.body.append(drawer);
const [bar, body] = drawer.children;
const narrow = matchMedia("(max-width: 760px)");

let shown = null;
let opener = null;

async function show(name) {
  if (name === shown) return;
  shown = name;
  if (!name) {
    drawer.close();
    body.replaceChildren();
    if (opener?.isConnected) opener.focus({ preventScroll: true });
    return;
  }
  bar.querySelector("a").href = ROOT + name;
  // Where it covers the whole page, nothing behind it may take the focus.
  if (!drawer.open) narrow.matches ? drawer.showModal() : drawer.show();
  body.ariaBusy = "true";
  const answer = await fetchMarkup(withQuery(ROOT + name, { drawer: 1 })).catch(failure);
  if (name !== shown) return;
  body.replaceChildren(answer);
  body.ariaBusy = null;
  body.scrollTop = 0;
  body.querySelector("h1")?.focus();
  loadAll(body);
}

function followAddress() {
  const name = new URLSearchParams(location.search).get("inspect");
  show(NAME.test(name) ? name : null);
}

function go(name) {
  const address = new URL(withQuery(location.href, { inspect: name }) + location.hash, location);
  address.search = address.search.replaceAll("%2F", "/");
  if (name !== shown) history.pushState(history.state, "", address);
  show(name);
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-inspect]");
  const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  if (!link || !isPlain || link.closest("main .inspected")) return;
  const name = link.pathname.slice(ROOT.length) + link.search;
  if (!NAME.test(name)) return;
  event.preventDefault();
  if (!drawer.contains(link)) opener = link;
  go(name);
});
document.addEventListener("keydown", (event) => {
  const isOnTop = drawer.open && !document.querySelector("dialog:modal:not(#inspector)");
  if (event.key !== "Escape" || !isOnTop) return;
  event.preventDefault();
  event.stopPropagation();
  go(null);
}, true);
bar.querySelector("button").addEventListener("click", () => go(null));
drawer.addEventListener("cancel", () => go(null));
addEventListener("popstate", followAddress);
followAddress();
