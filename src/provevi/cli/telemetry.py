"""The command that lists what the receiver has been sent."""

from typing import Any, get_args

import click

from provevi.cli import options, output
from provevi.model.otlp import Signal
from provevi.model.telemetry import TelemetryFilters

ITEMS, ITEMS_OF_A_TRACE = 50, 1000


@click.command()
@click.option("--signal", type=click.Choice(get_args(Signal)), help="Only this signal.")
@click.option("--service", metavar="NAME", help="Only this `service.name`.")
@click.option("--trace", metavar="ID", help="Only this trace, as a tree: its id, or its start.")
@click.option("--since", metavar="TIME", help=options.FILTERS["since"][1])
@click.option("--until", metavar="TIME", help=options.FILTERS["until"][1])
@click.option("--limit", "-n", type=click.IntRange(0), help="How many; 0 is all.")
@click.option("--full", is_flag=True, help="Add every attribute, whole.")
@options.as_json
def telemetry(limit: int | None, full: bool, as_json: bool, **chosen: Any) -> None:
    """List the spans, logs and metrics that were received.

    It shows the latest 50, newest first, or up to 1,000 of a trace.
    """
    from provevi.api.telemetry.telemetry import telemetry

    filters = TelemetryFilters(**{name: value or None for name, value in chosen.items()})
    if limit is None:
        limit = ITEMS_OF_A_TRACE if filters.trace else ITEMS
    with output.opened() as store:
        found = telemetry(store, filters, limit or None)
    if as_json:
        return output.print_json(found)
    from provevi.cli.views.telemetry import show

    return show(found, filters, full)
