"""The patterns that a user adds. They are written for decoded text, and read it as UTF-8."""

import re
from collections.abc import Iterator, Sequence

import re2

from provevi.errors import ProveviError
from provevi.privacy.escapes import layers
from provevi.privacy.matching import Finding, Span, search

KIND = "custom"


class OwnPattern:
    def __init__(self, pattern: str) -> None:
        options = re2.Options()
        options.log_errors = False
        try:
            self._regex = re2.compile(pattern.encode(), options)
        except (re2.error, UnicodeError) as error:
            reason = error.args[0]
            reason = reason.decode(errors="replace") if isinstance(reason, bytes) else error
            raise ProveviError(
                f"The privacy pattern '{pattern}' isn't valid RE2 ({reason}). "
                "Correct it in config.toml."
            ) from error
        if self._regex.search(b""):
            raise ProveviError(
                f"The privacy pattern '{pattern}' matches the empty string. "
                "Change it in config.toml so that it needs at least one character."
            )
        self.names_member = '":' in pattern
        self._is_anchored = bool(re.search(r"(?<!\[)\^|\\\[\^|\$|\\[Az]", pattern))

    def may_match(self, text: bytes) -> bool:
        """Tell whether it is worth taking `text` apart into its strings."""
        return self._is_anchored or any(self._regex.search(layer) for layer in layers(text))

    def find(self, text: bytes, gaps: Sequence[Span]) -> Iterator[Finding]:
        for _, start, end in search(self._regex, text, gaps):
            yield Finding(start, end, KIND)
