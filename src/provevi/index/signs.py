"""Keep the signs that entries hold, for the audit."""

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from provevi.database import Connection
from provevi.index.claims import identify
from provevi.index.reading import Source
from provevi.model import signs
from provevi.model.facts import SessionFact

S = TypeVar("S", bound=signs.Sign)
T = TypeVar("T", bound=signs.Sign)


class Found(NamedTuple, Generic[S]):
    entry: int
    session: int  # 0 if it is about none.
    sign: S


def save(db: Connection, learnt: Sequence[tuple[int, Source, SessionFact]]) -> None:
    db.executemany(
        "INSERT INTO signs (kind, session, at_ms, entry, sign) VALUES (?, ?, ?, ?, ?)",
        [
            (
                type(fact.sign).__name__,
                identify(source.agent, fact.session) if fact.session else 0,
                fact.sign.at_ms,
                entry,
                signs.encode(fact.sign),
            )
            for entry, source, fact in learnt
            if fact.sign
        ],
    )


def of_kinds(db: Connection, one: type[S], other: type[T]) -> list[S | T]:
    query = "SELECT sign FROM signs WHERE kind IN (?, ?) ORDER BY at_ms, entry"
    rows = db.execute(query, (one.__name__, other.__name__))
    found = (signs.DECODER.decode(saved) for (saved,) in rows)
    return [sign for sign in found if isinstance(sign, (one, other))]


def load(db: Connection, kind: type[S], session: int | None = None) -> list[Found[S]]:
    """Return one session's, or everyone's, oldest first."""
    whose, values = ("", ()) if session is None else ("AND session = ?", (session,))
    rows = db.execute(
        f"SELECT entry, session, sign FROM signs WHERE kind = ? {whose} ORDER BY at_ms, entry",
        (kind.__name__, *values),
    )
    return [
        Found(entry, owner, sign)
        for entry, owner, saved in rows
        if isinstance(sign := signs.DECODER.decode(saved), kind)
    ]
