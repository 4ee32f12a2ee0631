// Only the browser knows the viewer's zone and language.

const format = (options) => new Intl.DateTimeFormat(undefined, options);

const FORMS = {
  date: format({ dateStyle: "medium", timeStyle: "short" }),
  exact: format({ dateStyle: "medium", timeStyle: "long" }),
  age: format({ dateStyle: "medium" }),
};

for (const time of document.querySelectorAll("time")) {
  const at = new Date(time.dateTime);
  time.title = FORMS.exact.format(at);
  // "5m ago" is the same in every zone, and a date isn't.
  if (/^\d{4}-/.test(time.textContent)) time.textContent = FORMS[time.dataset.form].format(at);
}
