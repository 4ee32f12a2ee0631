// Addresses on this server, which may be mounted under a prefix, and what they answer.

const onHub = "hub" in document.documentElement.dataset;
export const ADVICE = onHub ? " Reload to try again." : " Run provevi up.";

export function link(segments, query = {}) {
  const path = document.documentElement.dataset.root + segments.map(encodeURIComponent).join("/");
  return withQuery(path, query);
}

/** Set the parameters that have a value, and remove the others. */
export function withQuery(address, query) {
  const url = new URL(address, location.href);
  for (const [name, value] of Object.entries(query)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  return url.pathname + url.search;
}

/** Return the server's markup. A refusal is thrown with the server's own words. */
export async function fetchMarkup(address, signal) {
  const response = await fetch(address, { signal }).catch((error) => {
    throw signal?.aborted ? error : new Error(`${onHub ? "The hub" : "The recorder"} doesn't answer.${ADVICE}`);
  });
  const template = document.createElement("template");
  template.innerHTML = await response.text();
  if (response.ok) return template.content;
  throw new Error(template.content.querySelector("main p")?.textContent ?? response.statusText);
}

/** Return a function that runs `work`: one run at a time, and once more if called meanwhile. */
export function inTurn(work, pauseMs) {
  let running = false;
  let again = false;
  return async () => {
    again = true;
    if (running) return;
    running = true;
    while (again) {
      again = false;
      const start = performance.now();
      await work().catch(() => {}); // live.js tells of a lost connection, and catches up after it.
      await new Promise((done) => setTimeout(done, Math.max(pauseMs, performance.now() - start)));
    }
    running = false;
  };
}
