"""Note where the placeholders of secrets appear."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from provevi.database import Connection
from provevi.index.claims import identify
from provevi.model.facts import Fact, SessionFact
from provevi.model.records import Record
from provevi.model.secrets import Place

START = b"[REDACTED:"  # A record without it has none.
# An account's id is personal, but nothing to rotate.
_PLACEHOLDER = re.compile(rb"\[REDACTED:(?!account:)([a-z-]+):([0-9a-f]{12})\]")

WITH_THE_MODEL: tuple[Place, ...] = ("request", "answer", "thinking", "input")


class Row(NamedTuple):
    fingerprint: str
    source: int
    session: int
    place: Place
    kind: str
    entry: int
    activity: int | None
    at_ms: int


COLUMNS = ", ".join(Row._fields)


def find(
    entry: int, source: int, record: Record, facts: Sequence[Fact | SessionFact]
) -> Iterator[Row]:
    if not (found := kinds_in(record.data)):
        return
    origin, elsewhere = record.origin, dict(found)
    activities = [fact for fact in facts if isinstance(fact, Fact)]
    times = [_time(fact) for fact in facts]
    at_ms = next(filter(None, times), origin.received_ms or 0)

    def rows(kinds: dict[str, str], place: Place, fact: Fact | None) -> Iterator[Row]:
        name = fact.session if fact else origin.session
        session = identify(origin.agent, name) if name else 0
        activity = identify(origin.agent, fact.key) if fact else None
        when = (fact and _time(fact)) or at_ms
        for fingerprint, kind in kinds.items():
            elsewhere.pop(fingerprint, None)
            yield Row(fingerprint, source, session, place, kind, entry, activity, when)

    for fact in activities:
        for field, text in fact.texts:
            yield from rows(kinds_in(text.encode(errors="replace")), field, fact)
    call = next((fact for fact in activities if fact.kind == "model_call"), None)
    if call and origin.route == "body":
        yield from rows(found, "request", call)
    yield from rows(dict(elsewhere), "record", next(iter(activities), None))


def save(db: Connection, rows: Sequence[Row]) -> None:
    """One sighting with the model settles it. Any other is judged by the activity that it is in."""
    db.executemany(
        f"INSERT INTO secrets ({COLUMNS}, occasion) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) "
        "ON CONFLICT DO NOTHING",
        [(*row, 0 if row.place in WITH_THE_MODEL else row.activity or 0) for row in rows],
    )


def kinds_in(data: bytes) -> dict[str, str]:
    return {mark.decode(): kind.decode() for kind, mark in _PLACEHOLDER.findall(data)}


def _time(fact: Fact | SessionFact) -> int | None:
    return fact.at_ms if isinstance(fact, SessionFact) else fact.started_ms or fact.ended_ms
