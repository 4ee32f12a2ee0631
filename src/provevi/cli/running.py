"""The command that records one run of another."""

from contextlib import suppress

import click

from provevi.cli import output
from provevi.home import Home


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--no-trace", is_flag=True, help="Keep the command's sessions out of the store.")
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
def run(no_trace: bool, command: tuple[str, ...]) -> None:
    """Record one run of an agent, or of a script that starts agents.

    Every route is on, and no settings change. The terminal, signals and the exit status are the
    command's. An inbound TRACEPARENT is joined.
    """
    from provevi.recorder.run import main

    main.run(Home.find(), command, not no_trace, _say)


def _say(message: str) -> None:
    with suppress(OSError):  # The terminal may be gone.
        output.say(f"provevi: {message}", dim=True)
