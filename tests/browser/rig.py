"""What browser tests share, besides their fixtures."""

from functools import cache
from pathlib import Path

import pytest

AXE = Path(__file__).parents[2] / ".cache/axe/node_modules/axe-core/axe.min.js"
DESKTOP, PHONE = {"width": 1440, "height": 900}, {"width": 390, "height": 844}

# It would run, load or restyle something wherever it was taken for markup.
HOSTILE = (
    "\"'></textarea></pre><script>console.error('ran')</script>"
    "<img src=http://127.0.0.1:1/a.png onerror=console.error(1)><b id=injected style=color:red>"
    " ![image](http://127.0.0.1:1/b.png) [link](javascript:console.error(2)) {{ 7 * 7 }}"
)

_REPORT_VIOLATIONS = """
addEventListener("securitypolicyviolation", (event) =>
  console.error(`CSP: ${event.violatedDirective} blocked ${event.blockedURI}`));
"""

_RUN_AXE = """async () => {
  const ending = document.getAnimations().filter((a) => a.effect.getTiming().iterations < Infinity);
  await Promise.allSettled(ending.map((animation) => animation.finished));
  return (await axe.run({ preload: false, resultTypes: ["violations"] })).violations;
}"""


class Faults(list):
    """All that went wrong in a browser: errors, policy violations and requests to other origins."""

    def watch(self, context, origin):
        def logged(message):
            if message.type == "error":
                self.append(f"{message.text} ({message.location['url']})")

        def requested(request):
            if not request.url.startswith((f"{origin}/", f"blob:{origin}/")):
                self.append(f"A request to {request.url}")

        context.add_init_script(_REPORT_VIOLATIONS)
        context.on("console", logged)
        context.on("weberror", lambda failure: self.append(f"Uncaught: {failure.error}"))
        context.on("request", requested)

    def forgive(self, text):
        """Forget the faults that a test has caused on purpose, such as a status of 404."""
        self[:] = [fault for fault in self if text not in fault]


def assert_accessible(page):
    """Fail on what axe-core finds serious or critical, in the light theme or the dark."""
    page.evaluate(_axe())  # The page's own policy would refuse a script element.
    found = []
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        found += [
            f"{scheme}: {violation['id']} at {node['target']}: {node['failureSummary']}"
            for violation in page.evaluate(_RUN_AXE)
            if violation["impact"] in ("serious", "critical")
            for node in violation["nodes"][:5]
        ]
    assert not found, "\n".join(found)


def assert_fits_a_phone(page):
    page.set_viewport_size(PHONE)
    width = page.evaluate("document.documentElement.scrollWidth")
    page.set_viewport_size(DESKTOP)
    assert width <= PHONE["width"], "The page scrolls sideways."


@cache
def _axe():
    if not AXE.exists():
        pytest.fail("axe-core is missing. `make test-browser` installs it.")
    return AXE.read_text()
