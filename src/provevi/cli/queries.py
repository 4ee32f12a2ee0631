"""Commands that look at what agents did."""

import sys
from contextlib import suppress

import click

from provevi.cli import options, output
from provevi.cli.bundling import is_bundle, store_or_bundle
from provevi.errors import WrongCall
from provevi.model.views import Filters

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
    from provevi.cli.views import lists

    return lists.sessions(found, live, filtered=filters != Filters())


@click.command()
@click.argument("session", default="last")
@click.option("--full", is_flag=True, help="Add each prompt, answer, input and output, whole.")
@click.option(
    "--follow", "-f", is_flag=True, help="Go on with each activity as it starts and ends."
)
@options.key
@options.as_json
def show(session: str, full: bool, follow: bool, key: str | None, as_json: bool) -> None:
    """Show a session as a tree.

    SESSION is its id, the start of that, `last`, or the file of a bundle. With --follow and
    --json, each activity is an object on a line of its own.
    """
    if follow:
        if full or key is not None or is_bundle(session):
            raise WrongCall("--follow doesn't go with --full, --key or a bundle.")
        return _follow(session, as_json)
    with store_or_bundle(session, key) as store:
        found = store.show(session, content=full)
    if as_json:
        return output.print_json(found)
    from provevi.cli.views import tree

    return tree.session(found)


def _follow(session: str, as_json: bool) -> None:
    from provevi.api import following

    with suppress(KeyboardInterrupt), output.opened() as store:
        activities = following.follow(store, session)
        output.pause_progress()
        store.progress = lambda stage, done, goal: None  # A bar would stay among the lines.
        if as_json:
            for activity in activities:
                output.print_json(activity)
            return
        from provevi.cli.views import tree

        (about,) = store.sessions(Filters(session=session)).sessions
        tree.heading(about)
        tree.stream(activities)
        output.say("The session isn't running any more.", dim=True)
