"""The command that records one run of another."""

from contextlib import suppress

import click

from provevi.cli import output
from provevi.cli.destinations import sending
from provevi.export.destinations import Options
from provevi.home import Home
from provevi.model.objectives import checked_id


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--no-trace", is_flag=True, help="Keep the command's sessions out of the store.")
@click.option(
    "--strict", is_flag=True, help="Block each prompt and tool call that can't be recorded."
)
@click.option("--objective", metavar="ID", help="Keep this objective open while the command runs.")
@click.option(
    "--to",
    metavar="DESTINATION|URL",
    help="Also send here. By default, as OTEL_EXPORTER_OTLP_* says.",
)
@sending
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
def run(
    no_trace: bool,
    strict: bool,
    objective: str | None,
    to: str | None,
    sending: Options,
    command: tuple[str, ...],
) -> None:
    """Record one run of an agent, or of a script that starts agents.

    Every route is on, and no settings change. The terminal, signals and the exit status are the
    command's. An inbound TRACEPARENT is joined, and the run is delivered before this exits.
    """
    from provevi.recorder.run import main
    from provevi.recorder.run.sending import Sending

    objective = None if objective is None else checked_id(objective)
    main.run(Home.find(), command, not no_trace, Sending(to, sending), _say, strict, objective)


def _say(message: str) -> None:
    with suppress(OSError):  # The terminal may be gone.
        output.say(f"provevi: {message}", dim=True)
