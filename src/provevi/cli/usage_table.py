"""Render a usage report."""

from provevi.cli.lists import work
from provevi.cli.screen import Cell, line, table, text
from provevi.model.views import Totals, UsageReport
from provevi.model.wording import compact, count, dollars, short_id


def render(report: UsageReport) -> None:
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
