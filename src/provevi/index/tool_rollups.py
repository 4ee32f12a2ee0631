"""Tool calls, summed by slot, for the reports on tools and on approvals."""

from collections.abc import Sequence

from provevi.database import Connection
from provevi.database.interface import Value
from provevi.index.schema import SLOT_MS
from provevi.index.selection import CHOSEN, Selection

_KEYS = "tool, decision, decided_by"
_SUMS = {
    "calls": "count(*)",
    "tool_calls": "sum(tool_calls)",
    "nested_tool_calls": "sum(nested_tool_calls)",
    "errors": "count(*) FILTER (WHERE status = 'error')",
    "denied": "count(*) FILTER (WHERE status = 'denied')",
    "took_ms": "sum(took_ms)",
    "output_length": "sum(output_length)",
    "waited_ms": "sum(waited_ms)",
}
_COLUMNS = f"session, slot, {_KEYS}, {', '.join(_SUMS)}"


def roll_up(db: Connection, slots: Sequence[tuple[int, int]]) -> None:
    """Sum these slots of these sessions anew."""
    db.executemany("DELETE FROM tool_rollups WHERE session = ? AND slot = ?", slots)
    one = f"session = ?1 AND at_ms >= ?2 * {SLOT_MS} AND at_ms < (?2 + 1) * {SLOT_MS}"
    db.executemany(f"INSERT INTO tool_rollups ({_COLUMNS}) {_summed(one, '?1, ?2')}", slots)


def of(chosen: Selection) -> tuple[str, dict[str, Value]]:
    """Return a table for `FROM`, with the chosen sessions' sums in the period, and its values."""
    ends, values = chosen.in_slots()
    whole = f"session {CHOSEN} AND slot >= :first AND slot < :last"
    parts = [f"SELECT {_COLUMNS} FROM tool_rollups WHERE {whole}"]
    place = f"session, at_ms / {SLOT_MS}"
    parts += (f"{_summed(f'session {CHOSEN} AND {end}', place)}, {place}" for end in ends)
    return f"({' UNION ALL '.join(parts)}) AS sums", values


def _summed(condition: str, place: str) -> str:
    return f"""
        SELECT {place}, {_KEYS}, {", ".join(_SUMS.values())} FROM activities
        WHERE {condition} AND kind IS NOT NULL AND tool IS NOT NULL GROUP BY {_KEYS}
    """
