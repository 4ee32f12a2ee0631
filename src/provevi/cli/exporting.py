"""The command that writes sessions as a document, or sends them as spans."""

import sys
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from provevi.api import documents
from provevi.cli import options, output
from provevi.cli.bundling import store_or_bundle
from provevi.cli.destinations import sending
from provevi.errors import WrongCall
from provevi.export.choices import Options
from provevi.home import Home, created, draft_of
from provevi.model.delivery import Delivered
from provevi.model.views import Filters
from provevi.model.wording import count

if TYPE_CHECKING:
    from provevi.api.store import Store


@click.command()
@click.argument("named", metavar="[SESSION]", required=False)
@click.option(
    "--format",
    type=click.Choice([*documents.FORMATS, "otlp-json"]),
    help="Write a document with its texts, or spans without them. See --content.",
)
@click.option(
    "--output",
    "-o",
    "file",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write here, not to stdout. A name in .md, .jsonl or .html gives the format.",
)
@options.overwrite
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
    file: Path | None,
    yes: bool,
    to: str | None,
    again: bool,
    key: str | None,
    sending: Options,
    filters: Filters,
    as_json: bool,
) -> None:
    """Write sessions as Markdown, HTML or JSON Lines, or send them as spans.

    With no SESSION and no filter, it is all of history. SESSION may be the file of a bundle.
    """
    filters = options.with_session(filters, named)
    if to and (format or file):
        raise WrongCall(f"Choose {'--format' if format else '--output'} or --to.")
    if format or file:
        format = format or _format_of(file)
        with store_or_bundle(named, key) as store:
            pieces = _pieces(store, format, filters, sending)
            _save(pieces, file, yes) if file else sys.stdout.buffer.writelines(pieces)
        return
    from provevi.api import delivery
    from provevi.export import destinations

    home = Home.find()
    target = (
        destinations.resolve(home, to, sending)
        if to
        else destinations.from_environment(home, sending)
    )
    if not target:
        raise WrongCall(
            "Give --format with markdown, html, jsonl or otlp-json, "
            "or --to with a destination's name or a URL."
        )
    output.warn(*target.notes)
    with store_or_bundle(named, key) as store:
        outcome = delivery.send_history(store, target, filters, again)
    output.print_json(outcome) if as_json else _tell(outcome)
    sys.exit(1 if outcome.error or outcome.set_aside else 0)


def _format_of(file: Path | None) -> str:
    for format, suffix in documents.SUFFIXES.items():
        if file and file.suffix.lower() == suffix:
            return format
    raise WrongCall(f"Give --format, as the name {file} doesn't tell it.")


def _pieces(store: "Store", format: str, filters: Filters, chosen: Options) -> Iterable[bytes]:
    for document in documents.FORMATS:
        if document == format:
            return documents.export(store, document, filters, chosen.content or "redact")
    from provevi.api import exporting
    from provevi.export import destinations

    resource = destinations.resource_for(store.home, chosen, notes := list[str]())
    output.warn(*notes)
    request = exporting.trace_request(store, filters, chosen.content or "omit", resource)
    return chain(request, [b"\n"])


def _save(pieces: Iterable[bytes], file: Path, yes: bool) -> None:
    """The file is private, and appears only once it is whole."""
    from provevi.api import bundling

    if bundling.check_target(Home.find(), file):
        output.insist(f"{file} exists. Overwrite it?", yes)
    with draft_of(file) as draft:
        with created(draft) as opened:
            opened.writelines(pieces)
        draft.replace(file)


def _tell(outcome: Delivered) -> None:
    what = count(outcome.spans, "span")
    what += f" and {count(outcome.logs, 'log record')}" if outcome.logs else ""
    output.tell(f"Sent {what} of {count(outcome.sessions, 'session')} to {outcome.destination}.")
    if outcome.known:
        output.say(f"It already had {count(outcome.known, 'span')}. --again sends those too.")
    if outcome.held_back:
        running = count(outcome.held_back, "session is", "sessions are")
        output.say(f"{running} still at work. A turn is sent once it has ended.")
    if outcome.set_aside:
        output.warn(f"{outcome.set_aside:,} were set aside: {outcome.set_aside_because}")
    if outcome.error:
        output.say(f"The rest wasn't sent. {outcome.error}", fg="red")
