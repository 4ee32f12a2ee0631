"""The `approvals` command."""

import click


@click.command()
def approvals() -> None:
    raise NotImplementedError
