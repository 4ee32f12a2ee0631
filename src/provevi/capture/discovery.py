"""Find session files, and recognise them from their content."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from provevi import limits
from provevi.agents.adapter import Adapter, SessionFile
from provevi.agents.registry import ADAPTERS
from provevi.capture import wide_text

SAMPLE_BYTES = 256 * 1024


def history_folders() -> list[Path]:
    return [folder for agent in ADAPTERS.values() for folder in agent.history_folders()]


def may_be_session_file(path: str) -> bool:
    return any(agent.may_own(path) for agent in ADAPTERS.values())


def walk(folder: str, unreadable: list[OSError]) -> Iterator[str]:
    """Yield the likely files below a folder: a session's own file before its side files."""
    seen, waiting = set[str](), [os.path.realpath(folder)]
    while waiting:
        real = os.path.realpath(path) if os.path.islink(path := waiting.pop()) else path
        # People link folders to other disks. A link to a folder above would bring in all of it.
        if real in seen or (seen and f"{folder}/".startswith(real.rstrip("/") + "/")):
            continue
        seen.add(real)
        _, folders, names = next(os.walk(real, onerror=unreadable.append), ("", (), ()))
        inner = sorted({*folders} - {".git", "node_modules"}, reverse=True)
        waiting += (os.path.join(real, name) for name in inner)
        yield from filter(may_be_session_file, (f"{real}/{name}" for name in sorted(names)))


def recognise(path: str, file: BinaryIO) -> tuple[Adapter, SessionFile] | None:
    likely = [agent for agent in ADAPTERS.values() if agent.may_own(path)]
    if len(likely) > 1:  # To find that a file isn't its own, an agent reads many lines.
        likely.sort(key=lambda agent: not _is_in_history(path, agent))
    for agent in likely or ADAPTERS.values():
        file.seek(0)
        if found := agent.identify(Path(text_of(path)), lines_of(file)):
            return agent, found
    return None


def misshaping(path: str, file: BinaryIO) -> str | None:
    """Tell what an editor has done to a file of JSON Lines that no agent recognises."""
    if not path.endswith(".jsonl"):
        return None
    file.seek(0)
    start = file.read(SAMPLE_BYTES).removeprefix(BOM_UTF8)
    if wide_text.is_in(start[:200]):
        return wide_text.REFUSAL
    if b"}\r{" in start:
        return "its lines end with CR alone; save it with LF or CRLF"
    if pretty := re.match(rb'\s*(\[\s*)?\{\r?\n\s+"', start):
        command = "jq -c '.[]'" if pretty[1] else "jq -c ."
        return f"it is pretty-printed; put each record on one line, as `{command}` does"
    return None


def is_in_any_history(path: str) -> bool:
    return any(path.startswith(f"{os.path.realpath(folder)}/") for folder in history_folders())


def _is_in_history(path: str, agent: Adapter) -> bool:
    return any(path.startswith(f"{folder}/") for folder in agent.history_folders())


def lines_of(file: BinaryIO) -> Iterator[bytes]:
    lines: Iterable[bytes] = iter(lambda: file.readline(limits.RECORD_BYTES), b"")
    return (line for line in lines if not line.isspace())


def text_of(path: str) -> str:
    """Return a path that can be stored, even if the file system's name isn't UTF-8."""
    return os.fsencode(path).decode(errors="replace")
