"""Keep an index's words in memory, as reading them walks through the whole word index."""

import threading
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import chain

from provevi.database import Connection, latest_words


class Vocabulary:
    """For an index that only grows, and for any number of threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._words = b"\n"  # Each between line ends. Those that were added later may repeat.
        self._last_text = self._room = 0

    def holding(self, db: Connection, tokens: set[str]) -> list[str]:
        self.catch_up(db)
        words = self._words
        return sorted({word for token in tokens for word in _holding(words, token.encode())})

    def lacks_any(self, db: Connection, tokens: Iterable[str]) -> bool:
        """Whether one of them is in no word. In doubt it says no, rather than read all words."""
        known, sought = self._words, [token.encode() for token in tokens]
        if not (absent := [token for token in sought if token not in known]):
            return False
        last, added = latest_words.after(db, self._last_text)
        if added is None:
            return False
        with self._lock:  # Not over the question, which may be asked beside other stores'.
            self._add(last, added)
        words = self._words
        start = len(known) if words.startswith(known) else 0
        return any(words.find(token, start) < 0 for token in absent)

    def catch_up(self, db: Connection) -> None:
        with self._lock:
            last, added = latest_words.after(db, self._last_text)
            if added is None:
                self._start_anew(word.encode() for word in db.words.around([""]))
            self._add(last, added or [])

    def _add(self, last_text: int, added: list[bytes]) -> None:
        if added and last_text > self._last_text:
            self._words = b"".join([self._words, b"\n".join(added), b"\n"])
            if len(self._words) > self._room:
                self._start_anew(set(self._words.split()))
        self._last_text = max(self._last_text, last_text)

    def _start_anew(self, words: Iterable[bytes]) -> None:
        lines = BytesIO()  # A list of them would take six times the memory.
        lines.writelines(b"%s\n" % word for word in chain([b""], words))
        self._words = lines.getvalue()
        self._room = len(self._words) * 3 // 2


def _holding(words: bytes, token: bytes) -> Iterator[str]:
    end = 0
    while (at := words.find(token, end)) >= 0:
        end = words.index(b"\n", at)
        yield words[words.rindex(b"\n", 0, at) + 1 : end].decode()
