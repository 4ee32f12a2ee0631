"""The `usage` command."""

import sys
from typing import Any, get_args

import click
import msgspec

from provevi.cli import options, output
from provevi.errors import WrongCall
from provevi.model.views import Filters, Grouping, UsageReport


@click.command()
@click.option("--by", type=click.Choice(get_args(Grouping)), default="day", show_default=True)
@options.filters
@click.option("--csv", "as_csv", is_flag=True, help="Print the rows as CSV.")
@options.as_json
def usage(by: Grouping, filters: Filters, as_csv: bool, as_json: bool) -> None:
    """Report tokens and cost."""
    if as_csv and as_json:
        raise WrongCall("Choose --csv or --json.")
    with output.opened() as store:
        report = store.usage(filters, by)
    if as_json:
        return output.print_json(report)
    if as_csv:
        return _write_csv(report)
    from provevi.cli import usage_table

    return usage_table.render(report)


def _write_csv(report: UsageReport) -> None:
    import csv

    def flat(row: dict[str, Any]) -> dict[str, Any]:
        tokens = row.pop("tokens")
        return {**row, **tokens}

    names = ["key", "label", *flat(msgspec.to_builtins(report.totals))]
    writer = csv.DictWriter(sys.stdout, names)
    writer.writeheader()
    for row in map(flat, msgspec.to_builtins(report.rows)):
        writer.writerow(row | {name: _cell(row[name] or "") for name in ("key", "label")})


def _cell(text: str) -> str:
    """A spreadsheet would run text that starts like a formula."""
    return "'" * text.lstrip().startswith(("=", "+", "-", "@")) + output.safe(text)
