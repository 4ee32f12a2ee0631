"""The commands that look after a cluster's bucket."""

import subprocess
import sys

import click

from provevi.cli import options, output
from provevi.cli.hub.members import opened
from provevi.errors import WrongCall


@click.group()
def bucket() -> None:
    """Back up and restore a hub on PostgreSQL and S3."""


@bucket.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True)
def hold(command: tuple[str, ...]) -> None:
    """Run a backup's COMMAND, and delete no object until it ends."""
    with opened() as hub, hub.bucket_owner().keeping_objects():
        try:
            status = subprocess.call(command)
        except OSError as error:
            raise WrongCall(f"{command[0]} can't be run: {error.strerror}.") from error
    sys.exit(status if status >= 0 else 128 - status)


@bucket.command()
@options.yes
def claim(yes: bool) -> None:
    """Give the bucket to this database, after a restore."""
    with opened() as hub:
        owner = hub.bucket_owner()
        output.say("This database will delete each of the hub's objects that it has no row for.")
        output.insist("Does no other copy of it need this bucket?", yes, False)
        owner.claim_bucket()
    output.say("The bucket is this database's. Run `provevi hub verify` before you serve.")
