"""The `demo` command."""

import sys
from contextlib import suppress

import click

from provevi.demo import process
from provevi.errors import ProveviError


@click.command()
@click.option("--no-browser", is_flag=True, help="Only print the web address.")
@click.option("--port", type=click.IntRange(1, 65535), help="Listen here, not on any free port.")
def demo(no_browser: bool, port: int | None) -> None:
    """Open the web UI on a made-up history.

    It lives in a throwaway store. Your own store, settings and agents aren't read or changed.
    """
    with suppress(KeyboardInterrupt), process.running(port) as sample:
        title = click.style("A sample history.", fg="green", bold=True)
        click.echo(f"{title} Ctrl-C stops it, and deletes it.\n{sample.url}")
        if not no_browser and sys.stdout.isatty():
            from provevi.api import recording

            recording.open_browser(sample.home, sample.url)
        sample.process.wait()
        raise ProveviError("The sample's process has ended.")
