"""Content modes: how much of a text may leave the store."""

import hmac
import re
from typing import Literal

import msgspec

from provevi.errors import Unreadable
from provevi.model.records import parse

ContentMode = Literal["omit", "mask", "redact", "raw"]

# A word from a program's vocabulary, such as `end_turn`: no sentence, path or file name.
WORD = re.compile(r"[A-Za-z0-9_:-]{1,80}")

_any_json = msgspec.json.Decoder()


class Veil:
    """Applies one content mode. A mode that it doesn't know shows nothing."""

    def __init__(self, mode: ContentMode, key: bytes) -> None:
        self.mode = mode
        self._key = key

    def hash(self, text: str) -> str:
        """Return a hash that shows equal texts, but can't confirm a guess without the key."""
        return hmac.digest(self._key, text.encode(), "sha256")[:16].hex()

    def text(self, text: str) -> str | None:
        if self.mode in ("redact", "raw"):
            return text
        return self._placeholder(text) if self.mode == "mask" else None

    def json(self, text: str) -> str | None:
        """Like `text`, but a masked JSON object keeps its structure."""
        if self.mode == "mask":
            try:
                if isinstance(value := parse(_any_json, text.encode()), dict):
                    return msgspec.json.encode(self._mask(value)).decode()
            except (Unreadable, RecursionError):
                pass  # It is masked whole, as any other text.
        return self.text(text)

    def _mask(self, value: object) -> object:
        if isinstance(value, dict):
            # Some tools key an object by a path or a question.
            return {
                key if WORD.fullmatch(key) else self._placeholder(key): self._mask(item)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self._mask(item) for item in value]
        return self._placeholder(value) if isinstance(value, str) else value

    def _placeholder(self, text: str) -> str:
        return f"[masked:{len(text)}:{self.hash(text)[:12]}]"
