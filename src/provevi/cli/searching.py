"""The `search` command."""

import click

from provevi.cli import options, output
from provevi.model.views import Filters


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
    from provevi.cli import hits

    return hits.render(found)
