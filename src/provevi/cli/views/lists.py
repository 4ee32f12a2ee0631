"""Render sessions."""

from collections.abc import Sequence

from provevi.cli.views.screen import STATE_STYLES, Cell, console, line, table, text
from provevi.model import wording
from provevi.model.views import LiveSession, SessionList, Totals
from provevi.model.wording import count, dollars, short_id

ROOMY_COLUMNS = 96


def sessions(found: SessionList, live: Sequence[LiveSession], filtered: bool) -> None:
    if not found.sessions:
        line("No session matches." if filtered else "No sessions yet. Run `provevi up`.")
        return
    states = {session.id: session.state for session in live}
    header = ["SESSION", "WHEN", "PROJECT", "TITLE", ">CALLS", ">TOKENS", ">COST"]
    rows: list[list[Cell]] = []
    for session in found.sessions:
        state = states.get(session.id)
        rows.append(
            [
                text(short_id(session.id), "cyan"),
                text(state, STATE_STYLES[state]) if state else wording.age(session.started_at),
                _cut(wording.project_name(session.project), 16),
                _cut(session.title, 64) if session.title else text("(no prompt)", "dim"),
                f"{session.model_calls:,}",
                wording.tokens(session.tokens.total, session.partial_calls),
                dollars(session.cost_usd, session.at_least),
            ]
        )
    if console().width < ROOMY_COLUMNS:
        header, rows = [*header[:4], header[-1]], [[*row[:4], row[-1]] for row in rows]
    table(header, rows, stretch=3)
    if found.total > len(rows):
        line(text(f"{len(rows):,} of {found.total:,} sessions. `--limit 0` lists all.", "dim"))


def _cut(words: str, width: int) -> Cell:
    cell = text(words)
    cell.truncate(width, overflow="ellipsis")
    return cell


def work(totals: Totals) -> str:
    parts = [
        count(totals.prompts, "prompt"),
        count(totals.model_calls, "model call"),
        count(totals.tool_calls, "tool call"),
        count(totals.subagents, "subagent") if totals.subagents else "",
        count(totals.incomplete_calls, "incomplete call") if totals.incomplete_calls else "",
    ]
    return ", ".join(filter(None, parts))
