"""The `objective` commands."""

from typing import get_args

import click

from provevi.cli import options, output
from provevi.model import wording
from provevi.model.objectives import Objective, Result


@click.group()
def objective() -> None:
    """Mark a span of work, and see what agents did and cost in it.

    All that agents do between `open` and `close` counts towards it.
    """


@objective.command("open")
@click.argument("id")
@click.option("--title", help="What it is about.")
@options.as_json
def open_(id: str, title: str | None, as_json: bool) -> None:
    """Open an objective, or reopen one.

    ID is any name, such as a ticket's.
    """
    from provevi.api import objectives

    with output.opened() as store:
        found = objectives.open(store, id, title)
        others = objectives.open_ids(store)
    if as_json:
        return output.print_json(found)
    since = f"{found.ranges[-1].opened_at.astimezone():%Y-%m-%d %H:%M}"
    again = " again" * (len(found.ranges) > 1)
    click.echo(output.safe(f"{found.id} is open{again}, since {since}."))
    if others := [other for other in others if other != found.id]:
        named = ", ".join(others[:3]) + " and others" * (len(others) > 3)
        output.say(f"Work also counts towards {named}, still open.", fg="yellow")
    return None


@objective.command()
@click.argument("id")
@click.option("--result", type=click.Choice(get_args(Result)), required=True)
@options.as_json
def close(id: str, result: Result, as_json: bool) -> None:
    """Close an objective, or correct a closed one's result."""
    from provevi.api import objectives

    with output.opened() as store:
        found = objectives.close(store, id, result)
    return output.print_json(found) if as_json else click.echo(output.safe(_outcome(found)))


@objective.command()
@click.argument("id")
@click.option("--full", is_flag=True, help="List each activity, and not only the turns.")
@options.as_json
def show(id: str, full: bool, as_json: bool) -> None:
    """Show an objective's sessions, turns and cost."""
    from provevi.api import objectives

    with output.opened() as store:
        found = objectives.show(store, id, activities=full or as_json)
    if as_json:
        return output.print_json(found)
    from provevi.cli.views.objectives import trace

    return trace(found)


@objective.command("list")
@click.option("--open", "only_open", is_flag=True, help="Only those that are open.")
@click.option("--since", metavar="TIME", help=f"Only those open after this. {options.TIME}")
@click.option("--until", metavar="TIME", help="Likewise, before this.")
@click.option("--limit", "-n", type=click.IntRange(0), default=0, help="How many; 0 is all.")
@options.as_json
def list_(only_open: bool, since: str | None, until: str | None, limit: int, as_json: bool) -> None:
    """List objectives, the open ones first."""
    from provevi.api import objectives

    with output.opened() as store:
        found = objectives.listing(
            store, only_open=only_open, since=since, until=until, limit=limit or None
        )
    if as_json:
        return output.print_json(found)
    from provevi.cli.views.objectives import listing

    return listing(found, filtered=bool(only_open or since or until))


def _outcome(found: Objective) -> str:
    totals = found.totals
    sessions = wording.count(totals.sessions, "session")
    cost = wording.dollars(totals.cost_usd, totals.at_least)
    took = wording.elapsed(found.took_ms)
    return f"{found.id} is closed as {found.result}: {took}, {sessions}, {cost}."
