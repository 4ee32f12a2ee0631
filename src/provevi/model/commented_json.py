"""JSON with comments, as some agents' settings are."""

import json
import os
import re
from pathlib import Path
from typing import Any

TOKEN = re.compile(
    r"""(?P<string>"(?:[^"\\\n]++|\\.)*+"?)
      | (?P<comment>//[^\n]*|/\*[\s\S]*?\*/)
      | (?P<number>-?\d[\d.eE+-]*)""",
    re.VERBOSE,
)


def without_comments(text: str) -> str:
    """Everything else keeps its position."""
    return TOKEN.sub(
        lambda match: re.sub(r"[^\n]", " ", match[0]) if match["comment"] else match[0], text
    )


def load(path: Path) -> dict[str, Any] | None:
    """A missing file is empty. None means that it holds no object."""
    if not os.path.isfile(path):
        return {}
    try:
        value = json.loads(without_comments(path.read_text("utf-8-sig", "replace")))
    except (OSError, ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
