"""`record`: an agent's stream passes through, and is recorded."""

from contextlib import suppress

import click

from provevi.cli import output


class _WithExamples(click.Command):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from provevi.api.streaming import examples

        with formatter.section("Examples"):
            for example in examples():
                formatter.write(f"  {example}\n")


@click.command(cls=_WithExamples)
@click.argument("agent")
@click.option(
    "--folder",
    type=click.Path(),
    metavar="FOLDER",
    help="Where the agent works. Needed if folders are excluded, and neither the stream nor the "
    "session's files name one.",
)
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
def record(agent: str, folder: str | None, command: tuple[str, ...]) -> None:
    """Copy an agent's JSON stream from stdin to stdout, and record it.

    With COMMAND, the stream is its output, and signals and the exit status are its own.
    The session's files are recorded when the stream ends. A fault in recording is a warning on
    stderr, and changes neither stdout nor the exit status.
    """
    if command:
        from provevi.recorder.run import piped

        piped.run(agent, command, _warn, folder)
    from provevi.api.stream_tee import Tee

    Tee(agent, _warn, folder).run()


def _warn(message: str) -> None:
    with suppress(OSError):
        output.say(f"provevi: {message}")
