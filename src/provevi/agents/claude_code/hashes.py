"""Claude Code names messages by plain hashes, against which a guess at a secret could be tested."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from typing import Any

from provevi.agents.adapter import Unhasher

_OF_ITS_OWN_TEXT = re.compile(
    rb'"(?:hash|shapeHash|harnessSectionHash|digests)": ?(?:"[0-9a-f]+"|\[[0-9a-f", ]*\])'
)
_HEX = re.compile(rb'(?<=")[0-9a-f]{16,}(?=")')
_SHA_256 = re.compile(rb'(?<=")[0-9a-f]{64}(?=")')  # A request also has shorter ids, which stay.


def digest(message: object) -> str:
    """Return the hash by which a request names a message."""
    text = json.dumps(message, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
    return sha256(text.encode(errors="surrogatepass")).hexdigest()


def as_blocks(content: str | list[Any]) -> list[Any]:
    """A run of lines of one role is one message, with all of their blocks."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


class TranscriptUnhasher(Unhasher):
    """A hash stays if it is known to be of a clean message. The others still match each other."""

    def __init__(self, disguise: Callable[[bytes], bytes]) -> None:
        self._disguise = disguise
        self._clean: set[str] = set()
        self._has_begun = False  # Whether a record has held the secret.
        self._run: dict[str, Any] = {}  # The lines of one role, joined into a message.
        self._is_run_clean = True

    def __call__(self, data: bytes, held_secret: bool) -> bytes:
        self._has_begun |= held_secret
        if held_secret:
            data = _OF_ITS_OWN_TEXT.sub(lambda member: self._hidden(member[0], _HEX), data)
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            line = json.loads(data)
            match line["type"]:
                case "user" | "assistant":
                    self._join(line["type"], line["message"]["content"], held_secret)
                case "api-request-blob" | "api-request-shape" if not held_secret:
                    self._clean.add(line.get("hash") or line["shapeHash"])
                case "api-request":
                    self._note_run()
                    return self._hidden(data, _SHA_256) if self._has_begun else self._noted(data)
        return data

    def _join(self, role: str, content: str | list[Any], held_secret: bool) -> None:
        if self._run.get("role") != role:
            self._note_run()
            self._run, self._is_run_clean = {"role": role, "content": []}, True
        self._run["content"] += as_blocks(content)
        self._is_run_clean &= not held_secret

    def _note_run(self) -> None:
        if self._is_run_clean:
            self._clean.add(digest(self._run))

    def _noted(self, data: bytes) -> bytes:
        self._clean.update(found.decode() for found in _SHA_256.findall(data))
        return data

    def _hidden(self, data: bytes, hashes: re.Pattern[bytes]) -> bytes:
        return hashes.sub(
            lambda found: (
                found[0] if found[0].decode() in self._clean else self._disguise(found[0])
            ),
            data,
        )
