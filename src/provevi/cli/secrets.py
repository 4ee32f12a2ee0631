"""The `secrets` command."""

import click


@click.command()
def secrets() -> None:
    raise NotImplementedError
