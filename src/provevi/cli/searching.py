"""The `search` command."""

from typing import Any, get_args

import click

from provevi.cli import options, output
from provevi.model.facts import Field, Kind
from provevi.model.search import Order, Query
from provevi.model.views import Filters


@click.command()
@click.argument("words", nargs=-1)
@click.option("--regex", "-e", is_flag=True, help="WORDS is a pattern for RE2. Case matters.")
@click.option("--kind", type=click.Choice(get_args(Kind)), help="Only activities of this kind.")
@click.option("--field", type=click.Choice(get_args(Field)), help="Only this text of each.")
@click.option("--tool", metavar="TOOL", help="Only calls of this tool.")
@click.option("--error", is_flag=True, help="Only what failed.")
@click.option("--file", metavar="FILE", help="Only tool calls that touched this file.")
@options.filters
@click.option(
    "--sort", "order", type=click.Choice(get_args(Order)), default="relevance", show_default=True
)
@click.option("--limit", "-n", type=click.IntRange(1, 10**6), default=20, show_default=True)
@options.as_json
def search(
    words: tuple[str, ...], regex: bool, filters: Filters, limit: int, as_json: bool, **parts: Any
) -> None:
    """Find text in prompts, answers, thinking and tool calls.

    Each word is taken literally, in any letter case, and "words in quotes" are a phrase. Put `--`
    before one that starts with a dash. With only filters, it lists what they let through.
    """
    from provevi.api import shortcut
    from provevi.home import Home

    query = Query(" ".join(words if regex else map(_quoted, words)), regex, **parts)
    if not (found := shortcut.search(Home.find(), query, filters, limit)):
        from provevi.api import searching

        with output.opened() as store:
            found = searching.search(store, query, filters, limit)
    if as_json:
        return output.print_json(found)
    from provevi.cli.views import hits

    return hits.render(found, query)


def _quoted(argument: str) -> str:
    """Put back the quotes that the shell took."""
    return f'"{argument}"' if len(argument.split()) > 1 and '"' not in argument else argument
