// Not a module: it runs before the first paint, so the other theme never flashes.
try {
  document.documentElement.dataset.theme = localStorage.getItem("provevi:theme") ?? "system";
} catch {
  // Storage is switched off, and the system's theme applies.
}
