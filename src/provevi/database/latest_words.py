"""The words of the last few batches, by which a copy of a vocabulary is kept up to date."""

from collections.abc import Callable, Iterable, Sequence

from provevi.database.interface import Connection

KEPT_TEXTS = 1000
# Splitting a larger batch twice would slow an import.
BATCH_TEXTS, BATCH_CHARACTERS = 50, 500_000

TABLE = """
CREATE TABLE latest_words (
    last_text  INTEGER PRIMARY KEY,
    first_text INTEGER NOT NULL,
    words      BLOB                -- One to a line. Null for a large batch.
);
"""


def keep(
    db: Connection, first: int, texts: Sequence[str], split: Callable[[str], Iterable[str]]
) -> None:
    if not texts:
        return
    last, words = first + len(texts) - 1, None
    if len(texts) <= BATCH_TEXTS and sum(map(len, texts)) <= BATCH_CHARACTERS:
        words = "\n".join(sorted({word for text in texts for word in split(text)})).encode()
    db.execute("INSERT INTO latest_words VALUES (?, ?, ?)", (last, first, words))
    if (first - 1) // KEPT_TEXTS != last // KEPT_TEXTS:
        db.execute("DELETE FROM latest_words WHERE last_text < ?", (last - KEPT_TEXTS,))


def after(db: Connection, text: int) -> tuple[int, list[bytes] | None]:
    """Return the last text's number, and the words of those after `text` if all are kept."""
    query = "SELECT first_text, last_text, words FROM latest_words WHERE last_text > ? ORDER BY 2"
    if not (rows := db.execute(query, (text,)).fetchall()):
        return text, []
    found = [words for _, _, words in rows]
    return rows[-1][1], found if rows[0][0] <= text + 1 and None not in found else None
