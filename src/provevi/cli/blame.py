"""The `blame` command."""

import click


@click.command()
def blame() -> None:
    raise NotImplementedError
