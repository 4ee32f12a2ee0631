"""The `completion` command."""

import click


@click.command()
def completion() -> None:
    raise NotImplementedError
