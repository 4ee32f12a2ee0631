"""Commands that read the ledger, sign it and prove its entries."""

import sys

import click

from provevi.api import evidence
from provevi.cli import options, output
from provevi.model.evidence import LogEntry
from provevi.model.wording import short_id


@click.command()
@click.option("--session", metavar="SESSION", help="Only this session's entries.")
@click.option("--limit", "-n", type=click.IntRange(0, 2**62), help="Only the last so many.")
@click.option("--raw", is_flag=True, help="Print the stored bytes, one record after another.")
@options.as_json
def log(session: str | None, limit: int | None, raw: bool, as_json: bool) -> None:
    """List the ledger's entries."""
    if raw and as_json:
        raise click.UsageError("Choose --raw or --json.")
    with output.opened() as store:
        entries = evidence.log(store, session, limit)
        if as_json:
            return output.print_json({"entries": [entry for entry, _ in entries]})
        on_screen = sys.stdout.isatty()
        for entry, data in entries:
            if not raw:
                sys.stdout.write(output.safe(_describe(entry)) + "\n")
            elif data:
                shown = output.safe(data.decode(errors="replace")).encode() if on_screen else data
                sys.stdout.buffer.write(shown if shown.endswith(b"\n") else shown + b"\n")
    return None


@click.command()
@options.as_json
def checkpoint(as_json: bool) -> None:
    """Print a signed checkpoint of the log as it is now.

    Keep it somewhere that agents can't reach, and give it to `verify --against` later.
    """
    with output.opened() as store:
        _print("checkpoint", evidence.checkpoint(store), as_json)


@click.command()
@click.option("--entry", type=int, metavar="SEQ", help="That of the log which holds this entry.")
@options.as_json
def key(entry: int | None, as_json: bool) -> None:
    """Print the key that verifies checkpoints."""
    with output.opened() as store:
        _print("key", evidence.verifier_key(store, entry), as_json)


@click.command()
@click.argument("seq", type=int)
@options.as_json
def prove(seq: int, as_json: bool) -> None:
    """Print a proof that an entry's header is in the log."""
    with output.opened() as store:
        _print("proof", evidence.prove(store, seq), as_json)


def _print(name: str, value: str, as_json: bool) -> None:
    if as_json:
        output.print_json({name: value})
    else:
        click.echo(value.encode(), nl=not value.endswith("\n"))  # UTF-8, whatever the locale.


def _describe(entry: LogEntry) -> str:
    at = f"{entry.recorded_at.astimezone():%Y-%m-%d %H:%M:%S}" if entry.recorded_at else ""
    if entry.size is None:
        return f"{entry.seq:>7}  {at}  {_without_record(entry)}"
    name = (entry.name or "").rpartition("/")[2]
    place = f"{name}:{entry.line}" if entry.line else name
    session = short_id(entry.session or "")
    note = "replacement" if entry.kind == "replacement" else entry.marker
    what = f"{place} ({note})" if note else place
    return (
        f"{entry.seq:>7}  {at}  {entry.route:4}  {session:8}  {entry.size:>9,} B  {what}".rstrip()
    )


def _without_record(entry: LogEntry) -> str:
    if entry.erased_by is not None:
        replaced = "" if entry.replaced_by is None else f", replaced by {entry.replaced_by}"
        return f"(erased by {entry.erased_by}{replaced})"
    if entry.kind == "succession":
        return "(a new log: the store was copied or restored)"
    return "(no body)" if entry.reason is None else f"erasure: {entry.reason}"
