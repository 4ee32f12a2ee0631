"""Group the totals into a usage report."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date, datetime, timedelta
from functools import cache
from typing import Any

import apsw

from provevi.database import AMONG, among
from provevi.errors import WrongCall
from provevi.index import claims
from provevi.index.schema import SLOT_MS
from provevi.index.selection import Selection, SessionRow
from provevi.index.totals import Sum, tallies
from provevi.model.views import Grouping, Split, ToolUse, Totals, UsageReport, UsageRow
from provevi.pricing.prices import Prices

PERIODS: dict[str, Callable[[date], str]] = {
    "day": date.isoformat,
    "week": lambda day: (day - timedelta(days=day.weekday())).isoformat(),  # Its Monday.
    "month": lambda day: day.isoformat()[:7],
}


def report(
    db: apsw.Connection, chosen: Selection, prices: Prices, by: Grouping, split: Split | None
) -> UsageReport:
    @cache
    def period(slot: int) -> str:
        day = datetime.fromtimestamp(slot * SLOT_MS / 1000, chosen.zone).date()
        return PERIODS[by](day) if slot else "undated"

    db.create_scalar_function("period", period, 1)
    column = "period(slot)" if by in PERIODS else {"model": "model", "subagent": "thread"}.get(by)
    whole, unpriced = Sum(), set()
    groups: dict[Any, Sum] = defaultdict(Sum)
    parts: dict[Any, dict[str, Sum]] = defaultdict(lambda: defaultdict(Sum))
    for tally in tallies(db, chosen, prices, column or "NULL"):
        whole.add(tally)
        key = tally.key if column else _session_key(chosen.sessions[tally.session], by)
        if key is not None or by == "subagent":
            groups[key].add(tally)
            if split and tally.model:
                parts[key][tally.model].add(tally)
        if tally.model and tally.usage and tally.calls and tally.cost is None:
            unpriced.add(tally.model + (":fast" if tally.usage.fast else ""))
    rows = {key: _row(key, found) for key, found in groups.items()}
    for key, row in rows.items() if split else ():
        row.parts = sorted((_row(*part) for part in parts[key].items()), key=_dearest_first)
    if by == "subagent":
        _label_subagents(db, rows)
    elif by == "session":
        titles = {row.name: row.title for row in chosen.sessions.values()}
        for row in rows.values():
            row.label = titles[row.key]
    entries = {model: prices.entry(model) for model in sorted(whole.models)}
    return UsageReport(
        by,
        str(chosen.zone or datetime.now().astimezone().tzname()),
        Totals(**whole.fields()),
        in_order(list(_tools(db, chosen) if by == "tool" else rows.values()), by),
        sorted(unpriced),
        {model: entry for model, entry in entries.items() if entry},
        whole.has_sums,
    )


def in_order(rows: list[UsageRow], by: Grouping) -> list[UsageRow]:
    if by == "tool":
        return sorted(rows, key=lambda row: (-row.tool_calls - row.nested_tool_calls, row.key))
    return sorted(rows, key=(lambda row: row.key) if by in PERIODS else _dearest_first)


def _dearest_first(row: UsageRow) -> tuple[float, str]:
    return -(row.cost_usd or 0), row.key


def _row(key: str | int | None, found: Sum) -> UsageRow:
    """A subagent's key is its activity's id, and the work of no subagent is "main"."""
    return UsageRow(key=f"{key:016x}" if isinstance(key, int) else key or "main", **found.fields())


def _session_key(row: SessionRow, by: Grouping) -> str | None:
    return {"agent": row.agent, "project": row.project or "unknown", "session": row.name}.get(by)


def _label_subagents(db: apsw.Connection, rows: dict[Any, UsageRow]) -> None:
    query = f"""
        SELECT activities.id, name, claims FROM activities JOIN sessions ON sessions.id = session
        WHERE activities.id {AMONG}
    """
    for activity, session, saved in db.execute(query, among(filter(None, rows))):
        fact = claims.derive(claims.decode(saved), session)
        rows[activity].label = ": ".join(filter(None, (fact.name, fact.summary))) or None
        rows[activity].session = session


def _tools(db: apsw.Connection, chosen: Selection) -> Iterator[UsageRow]:
    if chosen.model:
        raise WrongCall("A tool call has no model, so usage by tool can't be filtered by one.")
    query = f"""
        SELECT tool, count(DISTINCT session), sum(tool_calls), sum(nested_tool_calls),
            count(*) FILTER (WHERE status = 'error'), count(*) FILTER (WHERE status = 'denied'),
            sum(took_ms), coalesce(sum(output_length), 0)
        FROM activities
        WHERE session {AMONG} AND at_ms >= ? AND at_ms < ? AND kind IS NOT NULL AND tool IS NOT NULL
        GROUP BY tool
    """
    values = (*among(chosen.sessions), chosen.since_ms, chosen.until_ms)
    for tool, sessions, calls, nested, errors, denied, took_ms, output in db.execute(query, values):
        yield UsageRow(
            key=tool,
            sessions=sessions,
            tool_calls=calls,
            nested_tool_calls=nested,
            cost_usd=None,
            tool=ToolUse(errors=errors, denied=denied, took_ms=took_ms, output_characters=output),
        )
