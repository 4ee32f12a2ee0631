"""The `context` command."""

import click


@click.command()
def context() -> None:
    raise NotImplementedError
