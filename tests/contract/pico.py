"""The package that docs/reference/adapters.md builds, taken from that page."""

import re
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs/reference/adapters.md").read_text()
FILES = dict(re.findall(r"`(\w+\.\w+)`[^`\n]*:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL))
(COMMANDS,) = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)

exec(FILES["provevi_pico.py"], _module := {"__name__": __name__})
Pico, PicoReader = _module["Pico"], _module["PicoReader"]
