// Clocks inside the page, so that driving the browser adds nothing to a figure.

const PATIENCE_MS = 20_000;

const frame = () => new Promise(requestAnimationFrame);
const painted = () => frame().then(() => new Promise(setTimeout));

/** What is in a folded subagent has a place too, but isn't loaded until that is opened. */
function isOnScreen(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight && element.checkVisibility();
}

const anyOnScreen = (selector) => [...document.querySelectorAll(selector)].some(isOnScreen);

async function untilReadable() {
  while (!(anyOnScreen("#parts .row") && !anyOnScreen(".part[data-lazy]"))) {
    if (performance.now() > PATIENCE_MS) throw new Error("No row is on the screen.");
    await frame();
  }
  await painted();
  return performance.now();
}

window.meters = {
  readable: location.pathname.startsWith("/sessions/") && untilReadable(),

  async whole() {
    while (document.querySelector("#session[data-partial]")) {
      if (performance.now() > PATIENCE_MS) throw new Error("The rest of the page never came.");
      await frame();
    }
    await painted();
    return performance.now();
  },

  /** Return each frame's length, and how many frames showed a part that wasn't loaded yet. */
  async scroll({ seconds, pixelsPerSecond }) {
    const gaps = new Set();
    const observer = new IntersectionObserver((entries) => {
      for (const each of entries) gaps[each.isIntersecting ? "add" : "delete"](each.target);
    });
    document.querySelectorAll(".part[data-lazy]").forEach((part) => observer.observe(part));
    const frames = [];
    let blank = 0;
    for (let start = await frame(), last = start; last - start < seconds * 1000; ) {
      scrollBy({ top: ((frames.at(-1) ?? 16) * pixelsPerSecond) / 1000, behavior: "instant" });
      const now = await frame();
      frames.push(now - last);
      blank += [...gaps].some((part) => part.isConnected && part.hasAttribute("data-lazy"));
      last = now;
    }
    observer.disconnect();
    if (!scrollY) throw new Error("The page didn't move.");
    return [frames, blank];
  },

  /** At the end of the transcript, `shown` gives the time at which the word was painted. */
  expect(word) {
    const parts = document.getElementById("parts");
    scrollTo({ top: document.documentElement.scrollHeight, behavior: "instant" });
    meters.shown = new Promise((resolve, reject) => {
      setTimeout(reject, PATIENCE_MS, new Error("The word never showed."));
      new MutationObserver((changes, observer) => {
        if (![...parts.children].slice(-3).some((part) => part.textContent.includes(word))) return;
        observer.disconnect();
        painted().then(() => resolve(Date.now()));
      }).observe(parts, { childList: true, subtree: true });
    });
  },
};
