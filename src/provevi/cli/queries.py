"""Commands that look at what agents did."""

import sys
from typing import Any, get_args

import click
import msgspec

from provevi.cli import options, output
from provevi.cli.bundling import store_or_bundle
from provevi.errors import WrongCall
from provevi.model.views import Filters, Grouping, UsageReport

SESSIONS_ON_SCREEN = 30


@click.command()
@options.filters
@click.option("--limit", "-n", type=click.IntRange(0), help="How many; 0 is all.")
@options.as_json
def sessions(filters: Filters, limit: int | None, as_json: bool) -> None:
    """List sessions, newest first.

    A terminal gets the latest 30, and anything else gets all.
    """
    if limit is None and not as_json and sys.stdout.isatty():
        limit = SESSIONS_ON_SCREEN
    with output.opened() as store:
        found = store.sessions(filters, limit or None)
        live = [] if as_json else store.live_sessions()
    if as_json:
        return output.print_json(found)
    from provevi.cli import lists

    return lists.sessions(found, live, filtered=filters != Filters())


@click.command()
@click.argument("session", default="last")
@click.option("--full", is_flag=True, help="Add each prompt, answer, input and output, whole.")
@options.key
@options.as_json
def show(session: str, full: bool, key: str | None, as_json: bool) -> None:
    """Show a session as a tree.

    SESSION is its id, the start of that, `last`, or the file of a bundle.
    """
    with store_or_bundle(session, key) as store:
        found = store.show(session, content=full)
    if as_json:
        return output.print_json(found)
    from provevi.cli import tree

    return tree.session(found)


@click.command()
@click.argument("words", nargs=-1, required=True)
@options.filters
@click.option("--limit", "-n", type=click.IntRange(1, 10**6), default=20, show_default=True)
@options.as_json
def search(words: tuple[str, ...], filters: Filters, limit: int, as_json: bool) -> None:
    """Find text in prompts, answers, thinking and tool calls.

    Each word is taken literally, in any letter case. Put `--` before one that starts with a dash.
    """
    with output.opened() as store:
        found = store.search(" ".join(words), filters, limit)
    if as_json:
        return output.print_json(found)
    from provevi.cli import lists

    return lists.hits(found)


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
    from provevi.cli import lists

    return lists.usage(report)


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
