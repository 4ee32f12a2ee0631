"""Content modes: how much of a text may leave the store."""

import hmac
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Literal

import msgspec

from provevi.errors import Unreadable
from provevi.model.delivery import Measure
from provevi.model.facts import Field
from provevi.model.records import ANY, parse

ContentMode = Literal["omit", "mask", "redact", "raw"]

# A word from a program's vocabulary, such as `end_turn`: no sentence, path or file name.
WORD = re.compile(r"[A-Za-z0-9_:-]{1,80}")
CUT = "…[cut]"
MESSAGE_BYTES = 200  # The JSON around a message's texts.

_STEP = r"[\w<][\w.:+<>\[\]-]*"
_NAME = re.compile(rf"@?{_STEP}(/{_STEP}){{0,2}}(@(\d+|latest|default))?", re.ASCII)
_TITLE = re.compile(r"[\w-]{1,40}( [\w-]{1,40}){1,3}")
# A cloud's resource, a model that is named after its owner, a drive, a home folder, or a file.
_PRIVATE = re.compile(r"\b(arn|ft):|:/|^(home|users)/|/.*\.[a-z]+$|\.gguf$", re.IGNORECASE)

_encode = msgspec.json.Encoder().encode


class Veil:
    """Applies one content mode. A mode that it doesn't know shows nothing."""

    def __init__(
        self,
        mode: ContentMode,
        key: bytes,
        redact: Callable[[bytes], bytes] = bytes,
        most_bytes: int | None = None,
    ) -> None:
        """The store may hold secrets from a time without redaction, so `redact` looks again."""
        self.mode, self.shows_text = mode, mode in ("mask", "redact", "raw")
        self.is_clear = mode in ("redact", "raw")
        self._key, self._redact, self._most_bytes = key, redact, most_bytes

    def hash(self, measure: Measure) -> str:
        """Return a hash that shows equal texts, but can't confirm a guess without the key."""
        return hmac.digest(self._key, measure.digest, "sha256")[:16].hex()

    def name(self, name: str, may_be_words: bool = False) -> str | None:
        """A name that may hold a path, an account or a command shows only where texts do."""
        if _is_name(name) or (may_be_words and _TITLE.fullmatch(name)):
            return name
        return self.text(name) if self.is_clear else None

    def identifier(self, name: str) -> str:
        """Like `name`, for what ties spans together."""
        return self.name(name) or self.hash(Measure.of(name))

    def text(self, text: str, shares: int = 1) -> str:
        """Return a text that fits, also as JSON, into its share of an attribute."""
        if not self.is_clear:
            return self._placeholder(text)
        text = self._clean(text)
        return _shorten(text, self._room(shares)) if self._most_bytes else text

    def content(self, field: Field, text: str, shares: int = 1) -> str:
        """Like `text`, but a tool's input stays JSON with its structure."""
        if field != "input":
            return self.text(text, shares)
        if self.is_clear and self.fits(text):
            return self._clean(text)
        with suppress(Unreadable, RecursionError):
            if isinstance(value := parse(ANY, self._clean(text).encode()), dict):
                for shares in (2, 8, 64):
                    if self.fits(shown := _encode(self._within(value, shares)).decode()):
                        return shown
        return self.text(text)

    def _within(self, value: object, shares: int) -> object:
        if isinstance(value, dict):
            # Some tools key an object by a path or a question.
            return {
                key if WORD.fullmatch(key) else self.text(key): self._within(item, shares)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self._within(item, shares) for item in value]
        return self.text(value, shares) if isinstance(value, str) else value

    def _clean(self, text: str) -> str:
        return text if self.mode == "raw" else self._redact(text.encode()).decode(errors="replace")

    def fits(self, text: str) -> bool:
        return not self._most_bytes or len(text.encode()) <= self._most_bytes

    def _room(self, shares: int) -> int:
        return max(20, ((self._most_bytes or 0) - MESSAGE_BYTES) // shares)

    def _placeholder(self, text: str) -> str:
        return f"[masked:{len(text)}:{self.hash(Measure.of(text))[:12]}]"


@lru_cache(1024)
def _is_name(text: str) -> bool:
    return len(text) <= 200 and bool(_NAME.fullmatch(text)) and not _PRIVATE.search(text)


def _shorten(text: str, room: int) -> str:
    kept = text[:room]
    while (size := len(_encode(kept))) > room:
        kept = kept[: len(kept) * room // size - 1]
    return text if len(kept) == len(text) else kept[: -len(CUT.encode())] + CUT
