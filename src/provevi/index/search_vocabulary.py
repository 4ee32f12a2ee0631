"""Keep an index's words in memory, as reading them walks through the whole word index."""

import threading
from collections.abc import Iterator

from provevi.index import search_words, texts
from provevi.index.index import Index

MOST_NEW_TEXTS = 200  # With more, reading all the words again is quicker.


class Vocabulary:
    """For an index that only grows, and for any number of threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._words = "\n"  # Each between line ends. Those that were added later may repeat.
        self._last_text = self._room = 0

    def holding(self, index: Index, tokens: set[str]) -> list[str]:
        with self._lock:
            self._catch_up(index)
            words = self._words
        return sorted({word for token in tokens for word in _holding(words, token)})

    def _catch_up(self, index: Index) -> None:
        db = index.db
        last = db.execute("SELECT coalesce(max(id), 0) FROM texts").get
        if last <= self._last_text:
            return
        if last - self._last_text > MOST_NEW_TEXTS or len(self._words) > self._room:
            words = list(db.words.around([""]))
            self._words = "\n".join(["", *words, ""])
            self._room = 2 * len(self._words)
        else:
            rows = db.execute("SELECT DISTINCT entry FROM texts WHERE id > ?", (self._last_text,))
            written = texts.fetch(index.ledger, [entry for (entry,) in rows])
            plain = [texts.plain(*each) for _, own in written for each in own]
            new = {word for tokens in search_words.tokens_of(plain) for word in tokens}
            self._words += "".join(f"{word}\n" for word in new)
        self._last_text = last


def _holding(words: str, token: str) -> Iterator[str]:
    end = 0
    while (at := words.find(token, end)) >= 0:
        end = words.index("\n", at)
        yield words[words.rindex("\n", 0, at) + 1 : end]
