"""The word index of a local store, and the splitting into words that both engines use."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import apsw

from provevi.database import latest_words
from provevi.database.interface import TAG, Clause, Connection, Row, Value, Wanted, Word

TOKENIZER = ("unicode61", "remove_diacritics", "0")
WORD_BYTES = 32768  # FTS5 cuts a longer word here, even inside a character.
SECOND_CORE_BYTES = 200_000  # From here on, a thread repays its start.

# Without positions it is a quarter of the size. Each hit is checked against the ledger anyway.
_TABLES = f"""
CREATE VIRTUAL TABLE words USING fts5(
    text, content = '', detail = none, columnsize = 0, tokenize = '{" ".join(TOKENIZER)}'
);
INSERT INTO words (words, rank) VALUES ('hashsize', 16777216);
CREATE VIRTUAL TABLE vocabulary USING fts5vocab(words, row);
"""
# A savepoint has the words sorted and written now, and not by the caller's next statement.
_INSERT = """
    INSERT INTO words (rowid, text) SELECT ? + rowid - 1, value FROM carray(?);
    SAVEPOINT words; RELEASE words
"""


class _Splitter(threading.local):
    def __init__(self) -> None:
        self.db = apsw.Connection(":memory:")
        self.split = self.db.fts5_tokenizer(TOKENIZER[0], list(TOKENIZER[1:]))


_splitter = _Splitter()


def words_in(text: str) -> list[str]:
    return _splitter.split(  # type: ignore[return-value]
        text.encode(),
        apsw.FTS5_TOKENIZE_DOCUMENT,
        None,
        include_offsets=False,
        include_colocated=False,
    )


def with_tags(text: str) -> str:
    """A text that ends with `TAG` also has each word with that in front, in lists of their own."""
    return f" {TAG}".join([text, *set(words_in(text))]) if text.endswith(TAG) else text


def whole_characters(word: bytes) -> str:
    return word[:WORD_BYTES].decode(errors="ignore")


class Fts5:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def create(self) -> None:
        self._db.define(_TABLES + latest_words.TABLE)

    @contextmanager
    def adding(self, first: int, texts: Sequence[str]) -> Iterator[None]:
        """It is one statement, so SQLite runs it on another core without the interpreter's lock."""
        latest_words.keep(self._db, first, texts, words_in)
        # As bytes, since a string in an array would end at its first zero.
        encoded = tuple([with_tags(text).encode() for text in texts])
        if sum(map(len, encoded)) < SECOND_CORE_BYTES:
            self._insert(first, encoded)
            yield
            return
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(1) as other:
            inserted = other.submit(self._insert, first, encoded)
            yield
        inserted.result()

    def _insert(self, first: int, texts: tuple[bytes, ...]) -> None:
        if texts:
            self._db.execute(_INSERT, (first, apsw.carray(texts)))  # type: ignore[arg-type]

    def proposals(self, wanted: Wanted, among: str = "") -> tuple[str, dict[str, Value]]:
        match = " OR ".join(f"({' AND '.join(map(_either, branch))})" for branch in wanted)
        few = among and f"WHERE rowid + 0 IN ({among})"  # Or it would match anew for each.
        return f"SELECT rowid AS proposed FROM words(:match) {few}", {"match": match}

    def around(self, parts: Sequence[str]) -> Iterator[str]:
        holds_any = " OR ".join(["instr(term, ?)"] * len(parts))
        query = f"SELECT CAST(term AS BLOB) FROM vocabulary WHERE {holds_any}"
        return (whole_characters(word) for (word,) in self._db.execute(query, parts))

    def occurrences(self) -> Iterator[Row]:
        db = self._db
        db.define("CREATE VIRTUAL TABLE temp.occurrences USING fts5vocab(main, words, instance)")
        query = "SELECT CAST(term AS BLOB), group_concat(doc) FROM temp.occurrences GROUP BY term"
        yield from ((whole_characters(word), texts) for word, texts in db.execute(query))
        db.define("DROP TABLE temp.occurrences")


def _either(clause: Clause) -> str:
    return f"({' OR '.join(map(_quoted, clause))})"


def _quoted(word: Word) -> str:
    may_be_cut = len(word.text.encode()) > WORD_BYTES - 4
    return f'"{word.text}"' + "*" * (word.is_start or may_be_cut)
