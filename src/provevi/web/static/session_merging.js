// Make what is on the page match what the server has drawn, and touch nothing that is the same.
// So what a reader has opened, selected, focused or scrolled stays as it is.

const READERS_OWN = new Set(["open", "aria-current"]);

export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return [...template.content.children];
}

export function merge(shown, drawn) {
  if (!(shown instanceof Element)) {
    if (shown.data !== drawn.data) shown.data = drawn.data;
  } else if (drawn.hasAttribute("data-lazy") && shown.firstChild) {
    // The server left out what is loaded here. If that is stale, it is fetched once in view.
    if (shown.dataset.version !== drawn.dataset.version) {
      Object.assign(shown.dataset, drawn.dataset);
    }
  } else if (shown.localName === "time") {
    if (shown.dateTime !== drawn.dateTime) shown.replaceWith(drawn);
  } else if (!shown.isEqualNode(drawn)) {
    mergeAttributes(shown, drawn);
    mergeChildren(shown, drawn);
  }
}

function mergeAttributes(shown, drawn) {
  if (shown.classList.contains("is-current")) drawn.classList.add("is-current");
  for (const name of new Set([...shown.getAttributeNames(), ...drawn.getAttributeNames()])) {
    const value = drawn.getAttribute(name);
    if (READERS_OWN.has(name) || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
}

function mergeChildren(shown, drawn) {
  const byId = new Map([...shown.children].filter((child) => child.id).map((child) => [child.id, child]));
  const others = new Map();
  for (const child of [...shown.childNodes].reverse()) {
    if (child.id) continue;
    if (!others.has(sort(child))) others.set(sort(child), []);
    others.get(sort(child)).push(child);
  }
  const pairs = [...drawn.childNodes].map((child) => [
    child.id ? byId.get(child.id) : others.get(sort(child))?.pop(),
    child,
  ]);
  const kept = new Set(pairs.map(([old]) => old));
  for (const child of [...shown.childNodes]) if (!kept.has(child)) child.remove();
  let next = shown.firstChild;
  for (const [old, child] of pairs) {
    if (old && old === next) next = next.nextSibling;
    else shown.insertBefore(old ?? child, next);
    if (old) merge(old, child);
  }
}

const sort = (node) => `${node.nodeName} ${node.classList?.[0] ?? ""}`;
