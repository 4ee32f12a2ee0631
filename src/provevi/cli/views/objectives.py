"""Render objectives."""

from collections.abc import Iterator
from datetime import datetime

from provevi.cli.views.lists import work
from provevi.cli.views.screen import Cell, line, table, text
from provevi.model import wording
from provevi.model.objectives import Objective, ObjectiveList, ObjectiveTrace, Range, TracedSession
from provevi.model.views import Totals
from provevi.model.wording import compact, count, dollars, elapsed

STYLES = {"open": "bold cyan", "done": "green", "shutdown": "yellow"}
FIGURES = (">CALLS", ">TOKENS", ">COST")


def listing(found: ObjectiveList, filtered: bool) -> None:
    if not found.objectives:
        none = "No objectives yet. Run `provevi objective open ID`."
        line("No objective matches." if filtered else none)
        return
    rows: list[list[Cell]] = [
        [
            text(each.id, "bold"),
            _state(each),
            wording.age(each.opened_at),
            each.title or "",
            elapsed(each.took_ms),
            f"{each.totals.sessions:,}",
            _figures(each.totals)[-1],
        ]
        for each in found.objectives
    ]
    table(["OBJECTIVE", "STATE", "OPENED", "TITLE", ">TIME", ">SESSIONS", ">COST"], rows, stretch=3)
    if found.total > len(rows):
        line(text(f"{len(rows):,} of {found.total:,} objectives.", "dim"))


def trace(found: ObjectiveTrace) -> None:
    totals = found.totals
    line(text(found.id, "bold"), "  ", _state(found), f"  {found.title}" if found.title else "")
    for each in found.ranges:
        line(text(_range(each), "dim"))
    line()
    if not found.sessions:
        line("No agent has worked in this time.")
        return
    rows = [row for session in found.sessions for row in _rows(session)]
    table(["SESSION", "WHAT", ">TIME", *FIGURES], rows, stretch=1)
    line()
    models: list[list[Cell]] = [[row.key, *_figures(row)] for row in found.models]
    models.append([text(cell, "bold") for cell in ("Total", *_figures(totals))])
    table(["MODEL", *FIGURES], models, stretch=0)
    line()
    line(text(f"{count(totals.sessions, 'session')}, {work(totals)}.", "dim"))
    if any(turn.is_partial for session in found.sessions for turn in session.turns):
        line(text("* Only the part of this turn that is inside the objective counts.", "dim"))
    if found.overlaps:
        line(text(f"Some of this time also counts for {', '.join(found.overlaps)}.", "yellow"))


def _rows(session: TracedSession) -> Iterator[list[Cell]]:
    title = "(erased)" if session.is_erased else session.title or "(no prompt)"
    where = text(f"  {session.agent} in {wording.project_name(session.project)}", "dim")
    name = text(wording.short_id(session.id), "cyan")
    yield [name, text(title, "bold") + where, "", *_figures(session.totals)]
    turns = {turn.id: turn for turn in session.turns}
    for each in session.turns if session.activities is None else session.activities:
        when = text(f"  {_when(each.started_at)}", "dim")
        took = wording.duration(each.started_at, each.ended_at)
        status = text(f" [{each.status}]" * (each.status != "ok"), "yellow")
        if turn := turns.get(each.id):
            what = text("* " * turn.is_partial + (turn.summary or turn.name))
            tokens = compact(turn.tokens.total if turn.tokens else None)
            figures = f"{turn.model_calls:,}", tokens, dollars(turn.cost_usd, turn.at_least)
        else:
            indent = "  " * getattr(each, "depth", 0)
            what = text(indent + each.name) + text(f"  {each.summary or ''}", "dim")
            spent = (
                (compact(each.tokens.total), dollars(each.cost_usd, each.at_least))
                if each.tokens
                else ("", "")
            )
            figures = "", *spent
        yield [when, what + status, took, *figures]


def _figures(totals: Totals) -> list[str]:
    cost = dollars(totals.cost_usd, totals.at_least)
    return [
        f"{totals.model_calls:,}",
        wording.tokens(totals.tokens.total, totals.partial_calls),
        cost,
    ]


def _state(found: Objective) -> Cell:
    return text(word := found.result or "open", STYLES.get(word, ""))


def _range(found: Range) -> str:
    start = f"{found.opened_at.astimezone():%Y-%m-%d %H:%M:%S}"
    if not found.closed_at:
        return f"Since {start}"
    status = f" (exit {found.exit_status})" if found.exit_status else ""
    took = wording.duration(found.opened_at, found.closed_at)
    end = f"{found.closed_at.astimezone():%Y-%m-%d %H:%M:%S}"
    return f"{start} to {end}, {took}: {found.result}{status}"


def _when(at: datetime | None) -> str:
    return f"{at.astimezone():%m-%d %H:%M}" if at else wording.UNKNOWN
