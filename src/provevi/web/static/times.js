// Only the browser knows the viewer's zone and language. This also sees what scripts add later.

const format = (options) => new Intl.DateTimeFormat(undefined, options);

const FORMS = {
  date: format({ dateStyle: "medium", timeStyle: "short" }),
  exact: format({ dateStyle: "medium", timeStyle: "long" }),
  clock: format({ timeStyle: "short" }),
  day: format({ dateStyle: "medium" }),
  dayThisYear: format({ month: "short", day: "numeric" }),
};
const UNITS = [[86_400, "d"], [3600, "h"], [60, "m"]];

function age(at) {
  const now = new Date();
  const seconds = (now - at) / 1000;
  if (seconds < -60 || seconds >= 7 * 86_400) {
    return (at.getFullYear() === now.getFullYear() ? FORMS.dayThisYear : FORMS.day).format(at);
  }
  const [size, unit] = UNITS.find(([size]) => seconds >= size) ?? [];
  return size ? `${Math.floor(seconds / size)}${unit} ago` : "just now";
}

function localise(time) {
  const at = new Date(time.dateTime);
  const { form } = time.dataset;
  if (Number.isNaN(at.getTime())) return;
  const text = form === "age" ? age(at) : FORMS[form]?.format(at);
  time.title ||= FORMS.exact.format(at);
  if (text && text !== time.textContent) time.textContent = text;
}

export function localiseTimes(root) {
  if (root.matches("time[data-form]")) localise(root);
  root.querySelectorAll("time[data-form]").forEach(localise);
}

localiseTimes(document.body);
new MutationObserver((changes) => {
  for (const node of changes.flatMap((change) => [...change.addedNodes])) {
    if (node instanceof Element) localiseTimes(node);
  }
}).observe(document.body, { childList: true, subtree: true });
setInterval(() => document.querySelectorAll('time[data-form="age"]').forEach(localise), 30_000);
