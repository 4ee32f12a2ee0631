import click


@click.command()
def run() -> None:
    """Record one run."""
