"""Turn a person's filters into the sessions and the period that they mean."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping, ValuesView
from datetime import UTC, date, datetime, timedelta, tzinfo
from itertools import starmap
from typing import NamedTuple

import msgspec

from provevi.agents import registry
from provevi.database import Connection, among
from provevi.database.interface import Value
from provevi.errors import Ambiguous, NotFound, WrongCall
from provevi.index import locality
from provevi.index.schema import SLOT_MS
from provevi.model.views import Filters
from provevi.model.wording import qualified

FOREVER_MS = 2**50
UNITS_MS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000, "w": 604_800_000}

CHOSEN = "IN (SELECT value FROM json_each(:sessions))"
COLUMNS = "id, agent, name, project, title, started_ms, last_ms"
_ROWS = f"SELECT {COLUMNS} FROM sessions WHERE"


class SessionRow(NamedTuple):
    id: int
    agent: str
    name: str
    project: str | None
    title: str | None
    started_ms: int
    last_ms: int


class Selection(NamedTuple):
    sessions: Mapping[int, SessionRow]  # Newest first.
    model: str | None = None
    since_ms: int = 0
    until_ms: int = FOREVER_MS  # Not included.
    zone: tzinfo | None = None  # None is the machine's own.

    def in_slots(self) -> tuple[list[str], dict[str, Value]]:
        """Return conditions for the period's ragged ends, and the values of those and `CHOSEN`.

        Its whole slots are from `:first`, and before `:last`.
        """
        since_ms, until_ms = self.since_ms, self.until_ms
        first, last = -(-since_ms // SLOT_MS), until_ms // SLOT_MS
        head_end, tail_start = min(first * SLOT_MS, until_ms), max(first, last) * SLOT_MS
        ends = {
            "at_ms >= :since AND at_ms < :head_end": since_ms < head_end < FOREVER_MS,
            "at_ms >= :tail_start AND at_ms < :until": tail_start < until_ms < FOREVER_MS,
        }
        # Planning an end costs more than reading it, so the empty ones are left out.
        return [end for end, is_there in ends.items() if is_there], {
            "sessions": among(self.sessions)[0],
            "since": since_ms,
            "until": until_ms,
            "first": first,
            "last": last,
            "head_end": head_end,
            "tail_start": tail_start,
        }


class Visible(Mapping[int, SessionRow]):
    """All listed sessions, in no order, for a question that shows few. It reads as it is asked."""

    def __init__(self, db: Connection) -> None:
        self._db = db

    def __getitem__(self, session: int) -> SessionRow:
        if not (row := session_row(self._db, session)):
            raise KeyError(session)
        return row

    def __iter__(self) -> Iterator[int]:
        return (session for (session,) in self._db.execute("SELECT id FROM sessions WHERE visible"))

    def __len__(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM sessions WHERE visible").get)

    def values(self) -> ValuesView[SessionRow]:
        return _by_id(session_rows(self._db)).values()


def select(
    db: Connection, filters: Filters, zone: tzinfo | None, erased_too: bool = False
) -> Selection:
    name = filters.session
    if name and name != "last" and name.isprintable():
        starting = (
            "(instr(name, ?1) = 1 OR agent || ':' || name = ?1) AND (visible OR erased AND ?2)"
        )
        rows = rows_where(db, starting, name, erased_too)
    else:
        rows = session_rows(db, erased_too)
    return select_among(db, _by_id(rows), filters, zone)


def select_among(
    db: Connection, rows: Mapping[int, SessionRow], filters: Filters, zone: tzinfo | None
) -> Selection:
    for name, text in msgspec.structs.asdict(filters).items():
        if text and text.encode(errors="ignore").decode() != text:
            raise WrongCall(f"The {name} isn't UTF-8 text.")
    if filters.agent:
        agent = filters.agent if registry.get(filters.agent) else registry.find(filters.agent).id
        rows = _by_id(row for row in rows.values() if row.agent == agent)
    if filters.project:
        is_in = _project_pattern(db, filters.project).search
        rows = _by_id(row for row in rows.values() if is_in((row.project or "").replace("\\", "/")))
    if filters.session is not None:
        rows = _by_id([_named(db, list(rows.values()), filters.session)])
    since = moment(filters.since, zone, "since") if filters.since else 0
    until = moment(filters.until, zone, "until") if filters.until else FOREVER_MS
    if filters.since and filters.until and since >= until:
        raise WrongCall(f"The period from {filters.since} until {filters.until} is empty.")
    if filters.since or filters.until:
        since = max(since, 1)  # What has no time belongs to no period.
    return Selection(rows, filters.model, since, until, zone)


def session_rows(db: Connection, erased_too: bool = False) -> list[SessionRow]:
    """An erased session is only usage, unless it has gone on since."""
    return rows_where(db, "visible OR erased" if erased_too else "visible")


def active_since(db: Connection, since_ms: int) -> list[SessionRow]:
    return rows_where(db, "visible AND last_ms >= ?", since_ms)


def session_row(db: Connection, session: int, erased_too: bool = False) -> SessionRow | None:
    found = rows_where(db, "id = ? AND (visible OR erased AND ?)", session, erased_too)
    return found[0] if found else None


def rows_where(db: Connection, condition: str, *values: int | str) -> list[SessionRow]:
    """Newest first."""
    rows = db.execute(f"{_ROWS} {condition} ORDER BY started_ms DESC, name, agent", values)
    return list(starmap(SessionRow, rows))


def to_time(at_ms: int | None) -> datetime | None:
    return datetime.fromtimestamp(at_ms / 1000, UTC) if at_ms else None


def _by_id(rows: Iterable[SessionRow]) -> dict[int, SessionRow]:
    return {row.id: row for row in rows}


def _named(db: Connection, rows: list[SessionRow], name: str) -> SessionRow:
    if name == "last":
        recent = sorted(rows, key=lambda row: row.last_ms, reverse=True)
        if not recent:
            raise NotFound("There are no sessions yet. Run `provevi import`, or `provevi up`.")
        # A session that was opened and closed again is rarely what is meant.
        worked = "SELECT 1 FROM rollups WHERE session = ? AND prompts + model_calls > 0 LIMIT 1"
        return next((row for row in recent if db.execute(worked, (row.id,)).get), recent[0])
    found = [row for row in rows if name in (row.name, qualified(row.agent, row.name))] or [
        row for row in rows if name and row.name.startswith(name)
    ]
    if not found:
        erased = rows_where(db, "erased AND NOT visible AND instr(name, ?) = 1", name)
        if name and erased:
            raise NotFound(f"The session {erased[0].name} was erased. Only its usage is left.")
        raise NotFound(f"No session starts with {name!r}. `provevi sessions` lists them.")
    if len(found) > 1:
        raise _ambiguous(name, found)
    return found[0]


def _ambiguous(name: str, rows: list[SessionRow]) -> Ambiguous:
    are_apart = len({row.name for row in rows}) == len(rows)
    choices = tuple(row.name if are_apart else qualified(row.agent, row.name) for row in rows[:8])
    names = ", ".join(choices) + ", …" * (len(rows) > len(choices))
    error = Ambiguous(f"{len(rows)} sessions start with {name!r}: {names}")
    error.choices = choices
    return error


def _project_pattern(db: Connection, project: str) -> re.Pattern[str]:
    if project.startswith(("/", "~", "./", "../")) or project in (".", ".."):
        forms = "|".join(re.escape(form.rstrip("/")) for form in locality.spellings(db, project))
        return re.compile(f"^({forms})(/|$)")
    tail = re.escape(project.replace("\\", "/").rstrip("/"))
    return re.compile(f"(^|/){tail}$")


def moment(text: str, zone: tzinfo | None, edge: str) -> int:
    if found := re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?(ms|[smhdw])", text.strip().lower()):
        return max(0, round(time.time() * 1000 - float(found[1]) * UNITS_MS[found[2]]))
    try:
        at = datetime.fromisoformat(text.strip().upper())
        if edge == "until" and _is_date(text.strip()):
            at += timedelta(days=1)
        return round((at if at.tzinfo else at.replace(tzinfo=zone)).timestamp() * 1000)
    except (ValueError, OverflowError):
        raise WrongCall(
            f"Can't read {text!r} as the time for --{edge}. Give a date (2027-01-31), a time "
            "(2027-01-31T09:00) or a duration (30d, 24h, 60m, 3600s, 500ms)."
        ) from None


def _is_date(text: str) -> bool:
    try:
        date.fromisoformat(text)
    except ValueError:
        return False
    return True
