"""The word index on PostgreSQL. Its parser isn't used, and none of its limits is reached."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import blake2b

from provevi.database import latest_words
from provevi.database.interface import Clause, Connection, Row, Value, Wanted
from provevi.database.sqlite_words import whole_characters, with_tags, words_in

TABLES = ("words", "vocabulary")

LONGEST = 100  # Characters of a word that are its own lexeme. PostgreSQL takes 2 KB.
ROW_LEXEMES = 2000  # So a row stays below the 1 MB of a `tsvector`, and a text may have several.

_TABLES = """
CREATE TABLE words (number INTEGER NOT NULL, lexemes tsvector NOT NULL);
CREATE INDEX words_by_lexeme ON words USING gin (lexemes) WITH (gin_pending_list_limit = 1024);
CREATE INDEX words_by_number ON words (number);
CREATE TABLE vocabulary (lexeme TEXT PRIMARY KEY, long_word TEXT);
"""
_HOLDING = "SELECT DISTINCT number AS proposed FROM words WHERE"
_WORD = "coalesce(long_word, lexeme)"


class Gin:
    """A word holds no ASCII but letters and digits, so it needs no escaping."""

    def __init__(self, db: Connection) -> None:
        self._db = db

    def create(self) -> None:
        self._db.define(_TABLES + latest_words.TABLE)

    @contextmanager
    def adding(self, first: int, texts: Sequence[str]) -> Iterator[None]:
        latest_words.keep(self._db, first, texts, words_in)
        rows: list[tuple[int, str]] = []
        short, long = set[str](), dict[str, str]()
        for number, text in enumerate(texts, first):
            found = set(words_in(with_tags(text)))
            longer = {word for word in found if len(word) > LONGEST}
            short |= (found := found - longer)
            cut = {_lexeme(word): word for word in map(_cut, longer)}
            long |= cut
            lexemes = [*found, *cut]
            for at in range(0, len(lexemes), ROW_LEXEMES):
                rows.append((number, "'" + "' '".join(lexemes[at : at + ROW_LEXEMES]) + "'"))
        self._db.load("words", "number, lexemes", rows)
        if short:
            self._db.execute(
                "INSERT INTO vocabulary SELECT string_to_table(?, ' ') ON CONFLICT DO NOTHING",
                (" ".join(sorted(short)),),
            )
        self._db.executemany(
            "INSERT INTO vocabulary VALUES (?, ?) ON CONFLICT DO NOTHING", long.items()
        )
        yield

    def proposals(self, wanted: Wanted, among: str = "") -> tuple[str, dict[str, Value]]:
        values: dict[str, Value] = {}
        few = among and f"number = ANY(ARRAY({among})) AND"

        def holding(clause: Clause) -> str:
            values[name := f"words{len(values)}"] = " | ".join(self._terms(clause))
            return f"{_HOLDING} {few} lexemes @@ :{name}::tsquery"

        return " UNION ".join(" INTERSECT ".join(map(holding, each)) for each in wanted), values

    def around(self, parts: Sequence[str]) -> Iterator[str]:
        holds_any = " OR ".join([f"strpos({_WORD}, ?) > 0"] * len(parts))
        rows = self._db.stream(f"SELECT {_WORD} FROM vocabulary WHERE {holds_any}", parts)
        return (word for (word,) in rows)

    def occurrences(self) -> Iterator[Row]:
        return self._db.stream(
            f"""
            SELECT {_WORD}, texts FROM vocabulary FULL JOIN (
                SELECT lexeme COLLATE "C", string_agg(number::text, ',' ORDER BY number) AS texts
                FROM (SELECT DISTINCT lexeme, number FROM words, unnest(lexemes)) AS pairs
                GROUP BY 1
            ) AS found USING (lexeme)
            """
        )

    def _terms(self, clause: Clause) -> Iterator[str]:
        for word, is_start in clause:
            if is_start and len(word) <= LONGEST:
                yield f"'{word}':*"
                continue
            yield f"'{_lexeme(word)}'"
            if is_start:
                query = "SELECT lexeme FROM vocabulary WHERE lexeme ^@ ? AND long_word ^@ ?"
                rows = self._db.execute(query, (word[:LONGEST], word))
                yield from (f"'{lexeme}'" for (lexeme,) in rows)


def _cut(word: str) -> str:
    return whole_characters(word.encode())


def _lexeme(word: str) -> str:
    if len(word) <= LONGEST:
        return word
    return f"{word[:LONGEST]}-{blake2b(word.encode(), digest_size=16).hexdigest()}"
