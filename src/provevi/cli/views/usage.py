"""Render a usage report."""

from collections import Counter
from collections.abc import Iterator

from provevi.cli.views.lists import work
from provevi.cli.views.screen import Cell, line, table, text
from provevi.model import wording
from provevi.model.views import ToolUse, Totals, UsageReport, UsageRow
from provevi.model.wording import UNKNOWN, compact, count, dollars, elapsed, percent, short_id

HEADER = (">CALLS", ">INPUT", ">CACHE READ", ">CACHE WRITE", ">OUTPUT", ">HIT RATE", ">COST")
TOOL_HEADER = ("TOOL", ">CALLS", ">SESSIONS", ">ERRORS", ">DENIED", ">TIME", ">OUTPUT CHARACTERS")


def render(report: UsageReport) -> None:
    if not report.totals.sessions:
        line("Nothing is recorded for that.")
    elif report.by == "tool":
        table(TOOL_HEADER, [_tool(row, row.tool) for row in report.rows if row.tool], stretch=0)
    else:
        table([report.by.upper(), *HEADER], _rows(report), stretch=0)
        _notes(report)


def _rows(report: UsageReport) -> Iterator[list[Cell]]:
    keys = Counter(row.key for row in report.rows)
    for row in report.rows:
        name = f"{short_id(row.key)}  {row.label}" if row.label else row.key
        if row.agent and keys[row.key] > 1:
            name = wording.qualified(row.agent, name)
        yield [name, *_figures(row)]
        for part in row.parts or ():
            yield [text(cell, "dim") for cell in (f"  {part.key}", *_figures(part))]
    yield [text(cell, "bold") for cell in ("Total", *_figures(report.totals))]


def _figures(totals: Totals) -> list[str]:
    tokens = totals.tokens
    classes = tokens.input_uncached, tokens.cache_read, tokens.cache_write
    output = wording.tokens(tokens.output, totals.partial_calls)
    rate, cost = percent(totals.cache_hit_rate), dollars(totals.cost_usd, totals.at_least)
    return [f"{totals.model_calls:,}", *map(compact, classes), output, rate, cost]


def _tool(row: UsageRow, use: ToolUse) -> list[Cell]:
    counts = row.tool_calls + row.nested_tool_calls, row.sessions, use.errors, use.denied
    took = elapsed(use.took_ms) or UNKNOWN
    return [row.key, *(f"{each:,}" for each in counts), took, compact(use.output_characters)]


def _notes(report: UsageReport) -> None:
    totals = report.totals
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
            sums = "Calls reported only as a sum, or not at all, can't be counted or priced."
            calls, why = f"at least {calls}", f"{why} {sums}" if models else sums
        line(text(f"The cost leaves out {calls}. ", "yellow"), why)
    if totals.partial_calls:
        calls = count(totals.partial_calls, "call")
        line(text(f"{calls} had no final token counts, so figures with a + may be too low.", "dim"))
