"""The command that writes or sends sessions as spans."""

import sys

import click
import msgspec

from provevi.api import exporting
from provevi.cli import options, output
from provevi.cli.bundling import store_or_bundle
from provevi.cli.destinations import sending
from provevi.errors import WrongCall
from provevi.export import destinations
from provevi.export.destinations import Options
from provevi.home import Home
from provevi.model.delivery import Delivered
from provevi.model.views import Filters
from provevi.model.wording import count


@click.command()
@click.argument("named", metavar="[SESSION]", required=False)
@click.option("--format", type=click.Choice(["otlp-json"]), help="Write to stdout.")
@click.option(
    "--to", metavar="DESTINATION|URL", help="Send. By default, as OTEL_EXPORTER_OTLP_* says."
)
@click.option("--again", is_flag=True, help="Also send what the destination already has.")
@sending
@options.filters
@options.key
@options.as_json
def export(
    named: str | None,
    format: str | None,
    to: str | None,
    again: bool,
    key: str | None,
    sending: Options,
    filters: Filters,
    as_json: bool,
) -> None:
    """Send sessions as OpenTelemetry spans, or write them to stdout.

    With no SESSION and no filter, it is all of history. SESSION may be the file of a bundle.
    """
    if named is not None:
        filters = msgspec.structs.replace(filters, session=named)
    if format and to:
        raise WrongCall("Choose --format or --to.")
    if format:
        _write(named, key, filters, sending)
        return
    from provevi.api import delivery

    home = Home.find()
    target = (
        destinations.resolve(home, to, sending)
        if to
        else destinations.from_environment(home, sending)
    )
    if not target:
        raise WrongCall("Give --format otlp-json, or --to with a destination's name or a URL.")
    for note in target.notes:
        output.say(note, fg="yellow")
    with store_or_bundle(named, key) as store:
        outcome = delivery.send_history(store, target, filters, again)
    output.print_json(outcome) if as_json else _tell(outcome)
    sys.exit(1 if outcome.error or outcome.set_aside else 0)


def _write(named: str | None, key: str | None, filters: Filters, chosen: Options) -> None:
    with store_or_bundle(named, key) as store:
        resource = destinations.resource_for(store.home, chosen, notes := list[str]())
        for note in notes:
            output.say(note, fg="yellow")
        request = exporting.trace_request(store, filters, chosen.content or "omit", resource)
        sys.stdout.buffer.writelines(request)
    sys.stdout.buffer.write(b"\n")


def _tell(outcome: Delivered) -> None:
    what = count(outcome.spans, "span") + (
        f" and {count(outcome.logs, 'log record')}" * bool(outcome.logs)
    )
    click.echo(
        output.safe(
            f"Sent {what} of {count(outcome.sessions, 'session')} to {outcome.destination}."
        )
    )
    if outcome.known:
        output.say(f"It already had {count(outcome.known, 'span')}. --again sends those too.")
    if outcome.held_back:
        running = count(outcome.held_back, "session is", "sessions are")
        output.say(f"{running} still at work. A turn is sent once it has ended.")
    if outcome.set_aside:
        output.say(
            f"{outcome.set_aside:,} were set aside: {outcome.set_aside_because}", fg="yellow"
        )
    if outcome.error:
        output.say(f"The rest wasn't sent. {outcome.error}", fg="red")
