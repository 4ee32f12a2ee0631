"""Group the totals into a usage report."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta, tzinfo
from functools import lru_cache
from math import inf
from operator import attrgetter
from typing import Any, NamedTuple

from provevi.database import AMONG, Connection, among
from provevi.errors import WrongCall
from provevi.index import claims, tool_rollups
from provevi.index.schema import SLOT_MS
from provevi.index.selection import Selection, SessionRow
from provevi.index.totals import Sum, Tally, tallies
from provevi.model.views import Grouping, Split, ToolUse, Totals, UsageReport, UsageRow
from provevi.pricing.prices import Prices

PERIODS: dict[str, Callable[[date], str]] = {
    "day": date.isoformat,
    "week": lambda day: (day - timedelta(days=day.weekday())).isoformat(),  # Its Monday.
    "month": lambda day: day.isoformat()[:7],
}

ERASED = "(erased)"
MAIN = "main"  # The key for the work of no subagent.
ROUNDING = 1e-9  # Of a cost.
_NAME_AND_AGENT = attrgetter("name", "agent")

Key = tuple[str | None, Any]  # The member whose row it is, if it is only one's, and its key.
Cell = tuple[Key, str | None]  # A row, and a model if rows are split.


class ToolTally(NamedTuple):
    session: int
    tool: str
    calls: int
    nested: int
    errors: int
    denied: int
    took_ms: int | None
    output: int


def report(
    db: Connection, chosen: Selection, prices: Prices, by: Grouping, split: Split | None
) -> UsageReport:
    groups = Groups(by, split)
    if by in PERIODS:
        found = daily_tallies(db, chosen, prices)
    else:
        found = list(tallies(db, chosen, prices, "thread" if by == "subagent" else "NULL"))
    groups.add(chosen.sessions, found)
    if by == "tool":
        groups.add_tools(tool_tallies(db, chosen))
    label(db, by, rows := list(groups.rows().values()))
    return groups.report(rows, prices, chosen.zone)


class Groups:
    """The rows of a report, from one store or from each member's. Add all before asking."""

    def __init__(self, by: str, split: Split | None) -> None:
        if by == "tool" and split:
            raise WrongCall("A tool call has no model, so usage by tool can't be split by one.")
        self._by, self._split = by, split
        self._cells: dict[Cell, Sum] = {}
        self._unpriced: set[str] = set()
        self._tools: dict[str, list[ToolTally]] = defaultdict(list)

    def add(self, sessions: Mapping[int, SessionRow], found: Iterable[Tally]) -> None:
        """A period needs `daily_tallies`, and subagents need tallies by thread."""
        cell_of, cells = self.cells(sessions, None), defaultdict[Cell, list[Tally]](list)
        for tally in found:
            cells[cell_of(tally)].append(tally)
        for cell, own in cells.items():
            (summed := Sum()).add_all(own)
            self.put(cell, own, summed)

    def cells(
        self, sessions: Mapping[int, SessionRow], member: str | None
    ) -> Callable[[Tally], Cell]:
        key_of, split = self._keys(sessions, member), self._split
        return lambda tally: (key_of(tally), split and tally.model)

    def put(self, cell: Cell, found: Iterable[Tally], summed: Sum) -> None:
        self._cells[cell] = summed
        for tally in found if summed.unpriced else ():
            if tally.cost is None and tally.model and tally.usage and tally.calls:
                self._unpriced.add(tally.model + (":fast" if tally.usage.fast else ""))

    def add_tools(self, found: Iterable[ToolTally]) -> None:
        for tally in found:
            self._tools[tally.tool].append(tally)

    def rows(self, dearest: int | None = None) -> dict[Key, UsageRow]:
        """Sessions and subagents that cost less than the `dearest` so many get no row."""
        if self._by == "tool":
            return {(None, tool): _tool_row(tool, found) for tool, found in self._tools.items()}
        least, cells = -inf, defaultdict[Key, dict[str | None, Sum]](dict)
        if dearest and self._by in ("session", "subagent") and not self._split:
            costs = sorted([found.cost or 0 for found in self._cells.values()])
            least = min(costs[-dearest:], default=0) - ROUNDING
        for (key, model), found in self._cells.items():
            if (found.cost or 0) >= least and key[1] is not None:
                cells[key][model] = found
        return {key: self._row(key, parts) for key, parts in cells.items()}

    def report(self, rows: list[UsageRow], prices: Prices, zone: tzinfo | None) -> UsageReport:
        whole = Sum.of(self._cells.values())
        entries = {model: prices.entry(model) for model in sorted(whole.models)}
        return UsageReport(
            self._by,  # type: ignore[arg-type]
            str(zone or datetime.now().astimezone().tzname()),
            Totals(**whole.fields()),
            in_order(rows, self._by),
            sorted(self._unpriced),
            {model: entry for model, entry in entries.items() if entry},
            whole.has_sums,
        )

    def _keys(
        self, sessions: Mapping[int, SessionRow], member: str | None
    ) -> Callable[[Tally], Key]:
        """A subagent's key is its activity's id."""
        if period := PERIODS.get(self._by):
            return lambda tally: (None, _period(tally.key, period))
        keys: dict[str, Callable[[Tally], Key]] = {
            "model": lambda tally: (None, tally.model),
            "agent": lambda tally: (None, sessions[tally.session].agent),
            "project": lambda tally: (None, sessions[tally.session].project or "unknown"),
            "session": lambda tally: (member, _NAME_AND_AGENT(sessions[tally.session])),
            "subagent": lambda tally: (member, tally.key) if tally.key else (None, MAIN),
            "member": lambda tally: (member, member),
        }
        return keys.get(self._by, lambda tally: (None, None))

    def _row(self, key: Key, parts: dict[str | None, Sum]) -> UsageRow:
        name, agent = key[1] if self._by == "session" else (key[1], None)
        name = f"{name:016x}" if isinstance(name, int) else name
        row = UsageRow(key=name, agent=agent, **Sum.of(parts.values()).fields())
        if self._split:
            found = (UsageRow(key=model, **part.fields()) for model, part in parts.items() if model)
            row.parts = sorted(found, key=_dearest_first)
        return row


def daily_tallies(
    db: Connection, chosen: Selection, prices: Prices, slots: Sequence[int] | None = None
) -> list[Tally]:
    """`slots` holds at least each slot that a tally can have, in order."""

    def day(slot: int) -> str:
        at = datetime.fromtimestamp(slot * SLOT_MS / 1000, chosen.zone)
        return at.date().isoformat() if slot else ""

    slots, starts, at = slots or _slots(db, chosen), [], 0
    while at < len(slots):
        starts.append(slots[at])
        at = bisect_right(slots, day(slots[at]), at, key=day)
    days = [day(slot) or None for slot in starts or [0]]
    return list(tallies(db, chosen, prices, _day_number(starts, 0, len(days)), days))


def _slots(db: Connection, chosen: Selection) -> list[int]:
    """Return each slot that a tally can have, in order."""
    query = f"SELECT DISTINCT slot FROM rollups WHERE session {AMONG} AND slot BETWEEN ? AND ?"
    ends = chosen.since_ms // SLOT_MS, chosen.until_ms // SLOT_MS
    used = {slot for (slot,) in db.execute(query, (*among(chosen.sessions), *ends))}
    return sorted(used | {max(row.started_ms, 0) // SLOT_MS for row in chosen.sessions.values()})


def _day_number(starts: list[int], first: int, stop: int) -> str:
    """Return SQL that finds a row's day among those that start in these slots, by halving."""
    if (half := (first + stop) // 2) == first:
        return f"{first:d}"
    earlier, later = _day_number(starts, first, half), _day_number(starts, half, stop)
    return f"CASE WHEN slot < {starts[half]:d} THEN {earlier} ELSE {later} END"


def tool_tallies(db: Connection, chosen: Selection) -> Iterator[ToolTally]:
    check_tool_filters(chosen.model)
    sums, values = tool_rollups.of(chosen)
    query = f"""
        SELECT session, tool, sum(tool_calls), sum(nested_tool_calls), sum(errors), sum(denied),
            sum(took_ms), coalesce(sum(output_length), 0)
        FROM {sums} GROUP BY session, tool ORDER BY session, tool
    """
    return map(ToolTally._make, db.execute(query, values))


def check_tool_filters(model: str | None) -> None:
    if model:
        raise WrongCall("A tool call has no model, so usage by tool can't be filtered by one.")


def label(db: Connection, by: str, rows: Iterable[UsageRow]) -> None:
    """Give the rows of one store's sessions or subagents their labels."""
    if by == "session":
        named = {claims.identify(row.agent or "", row.key): row for row in rows}
        query = f"SELECT id, title, erased AND NOT visible FROM sessions WHERE id {AMONG}"
        for session, title, is_gone in db.execute(query, among(named)):
            named[session].label = ERASED if is_gone else title
    elif by == "subagent":
        named = {int(row.key, 16): row for row in rows if row.key != MAIN}
        query = f"""
            SELECT activities.id, name, erased, claims
            FROM activities JOIN sessions ON sessions.id = session
            WHERE activities.id {AMONG}
        """
        for activity, session, erased, saved in db.execute(query, among(named)):
            fact, row = claims.derive(claims.decode(saved), session), named[activity]
            text = ": ".join(filter(None, (fact.name, fact.summary)))
            row.label, row.session = text or (ERASED if erased else None), session


def in_order(rows: list[UsageRow], by: str) -> list[UsageRow]:
    if by == "tool":
        return sorted(rows, key=lambda row: (-row.tool_calls - row.nested_tool_calls, row.key))
    return sorted(rows, key=(lambda row: row.key) if by in PERIODS else _dearest_first)


def _dearest_first(row: UsageRow) -> tuple[float, str, str]:
    return -(row.cost_usd or 0), row.key, row.agent or ""


@lru_cache(4096)
def _period(day: str | None, name: Callable[[date], str]) -> str:
    return name(date.fromisoformat(day)) if day else "undated"


def _tool_row(tool: str, found: list[ToolTally]) -> UsageRow:
    """Each tally is another session's."""
    _, _, calls, nested, errors, denied, times, output = zip(*found, strict=True)
    known = [took_ms for took_ms in times if took_ms is not None]
    use = ToolUse(
        errors=sum(errors),
        denied=sum(denied),
        took_ms=sum(known) if known else None,
        output_characters=sum(output),
    )
    return UsageRow(
        key=tool,
        sessions=len(found),
        tool_calls=sum(calls),
        nested_tool_calls=sum(nested),
        cost_usd=None,
        tool=use,
    )
