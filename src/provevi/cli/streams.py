import click


@click.command()
def record() -> None:
    """Record a stream."""
