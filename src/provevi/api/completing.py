"""Names for a shell to offer. This only reads, and never brings the index up to date."""

from contextlib import closing
from typing import NamedTuple

from provevi import database
from provevi.agents.registry import ADAPTERS
from provevi.database import sqlite
from provevi.home import Home
from provevi.index import selection


class Suggestion(NamedTuple):
    name: str
    about: str


def agents() -> list[Suggestion]:
    return [Suggestion(adapter.id, adapter.title) for adapter in ADAPTERS.values()]


def sessions(home: Home) -> list[Suggestion]:
    """The most recently active come first."""
    try:
        with closing(sqlite.connect_if_there(home.index)) as db:
            rows = selection.session_rows(db)
    except database.DatabaseError:  # It is missing, locked or of another version.
        return []
    rows.sort(key=lambda row: -row.last_ms)
    return [Suggestion(row.name, row.title or "") for row in rows]
