"""JSON with comments, as some agents' settings are."""

import json
import os
import re
from pathlib import Path
from typing import Any

from provevi import limits

TOKEN = re.compile(
    r"""(?P<string>"(?:[^"\\\n]++|\\.)*+"?)
      | (?P<comment>//[^\n]*|/\*[\s\S]*?\*/)
      | (?P<unclosed>/\*[\s\S]*)  # Or each later `/*` would be followed to the end again.
      | (?P<number>-?\d[\d.eE+-]*)""",
    re.VERBOSE,
)


def without_comments(text: str) -> str:
    """Everything else keeps its position."""
    return TOKEN.sub(
        lambda match: re.sub(r"[^\n]", " ", match[0]) if match["comment"] else match[0], text
    )


def read(path: Path) -> bytes:
    """Return a file of settings, which may be a stranger's. Raise OSError if it is too large."""
    with path.open("rb") as file:
        if len(content := file.read(limits.SETTINGS_BYTES + 1)) > limits.SETTINGS_BYTES:
            raise OSError(f"it is larger than {limits.SETTINGS_BYTES // limits.MIB} MiB")
    return content


def load(path: Path) -> dict[str, Any] | None:
    """A missing file is empty. None means that it holds no object."""
    if not os.path.isfile(path):
        return {}
    try:
        value = json.loads(without_comments(read(path).decode("utf-8-sig", "replace")))
    except (OSError, ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
