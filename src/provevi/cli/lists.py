"""Render sessions, usage and search hits."""

from collections.abc import Sequence

from provevi.cli.screen import STATE_STYLES, Cell, console, line, table, text
from provevi.model import wording
from provevi.model.views import LiveSession, SearchResult, SessionList, Totals, UsageReport
from provevi.model.wording import compact, count, dollars, short_id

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
                compact(session.tokens.total),
                dollars(session.cost_usd, session.unpriced_calls),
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


def usage(report: UsageReport) -> None:
    def figures(totals: Totals) -> list[str]:
        tokens = totals.tokens
        classes = tokens.input_uncached, tokens.cache_read, tokens.cache_write, tokens.output
        cost = dollars(totals.cost_usd, totals.unpriced_calls)
        return [f"{totals.model_calls:,}", *map(compact, classes), cost]

    totals = report.totals
    if not totals.sessions:
        line("Nothing is recorded for that.")
        return
    rows: list[list[Cell]] = [
        [f"{short_id(row.key)}  {row.label}" if row.label else row.key, *figures(row)]
        for row in report.rows
    ]
    rows.append([text(cell, "bold") for cell in ("Total", *figures(totals))])
    header = [
        report.by.upper(),
        ">CALLS",
        ">INPUT",
        ">CACHE READ",
        ">CACHE WRITE",
        ">OUTPUT",
        ">COST",
    ]
    table(header, rows, stretch=0)
    line()
    line(text(f"{count(totals.sessions, 'session')}, {work(totals)}.", "dim"))
    line(text(f"Costs are list prices, not a bill. Days are in {report.timezone}.", "dim"))
    if totals.unpriced_calls:
        models = ", ".join(report.unpriced_models)
        why = (
            f"Price {models} under [prices] in config.toml." if models else "No usage was reported."
        )
        calls = count(totals.unpriced_calls, "unpriced call")
        if report.has_sums:
            sums = "Calls that an agent reports only as a sum can't be counted or priced."
            calls, why = f"at least {calls}", f"{why} {sums}" if models else sums
        line(text(f"The cost leaves out {calls}. ", "yellow"), why)


def work(totals: Totals) -> str:
    parts = [
        count(totals.prompts, "prompt"),
        count(totals.model_calls, "model call"),
        count(totals.tool_calls, "tool call"),
        count(totals.subagents, "subagent") if totals.subagents else "",
        count(totals.incomplete_calls, "incomplete call") if totals.incomplete_calls else "",
    ]
    return ", ".join(filter(None, parts))


def hits(found: SearchResult) -> None:
    for hit in found.hits:
        what = f"{hit.name} {hit.field}" if hit.kind == "tool_call" else hit.field
        where = f"  {wording.project_name(hit.project)} · {wording.age(hit.at)}"
        line(text(short_id(hit.session), "cyan"), "  ", text(what, "bold"), text(where, "dim"))
        snippet = text(hit.snippet)
        for start, end in hit.marks:
            snippet.stylize("bold yellow", start, end)
        line("  ", snippet, "\n")
    if not found.hits:
        line(f"Nothing holds {found.query!r}.")
    elif found.more:
        line(text("There are more. Raise --limit, or add a word or a filter.", "dim"))
