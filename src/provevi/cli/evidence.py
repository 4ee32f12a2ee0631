"""Commands that read, sign and check the ledger."""

import sys
from pathlib import Path

import click

from provevi.api import evidence
from provevi.cli import options, output
from provevi.model.evidence import LogEntry, Verification
from provevi.model.wording import count, short_id

PROBLEMS_ON_SCREEN = 20


@click.command()
@click.option("--key", metavar="KEY", help="The verifier key to trust, or a file that holds it.")
@click.option("--against", type=Path, metavar="FILE", help="A checkpoint that was kept elsewhere.")
@options.as_json
def verify(key: str | None, against: Path | None, as_json: bool) -> None:
    """Check every header, body, link and signature."""
    with output.opened() as store:
        result = evidence.verify(store, key, against)
    if as_json:
        output.print_json(result)
    else:
        _tell(result, store.home.path)
    sys.exit(0 if result.ok else 1)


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
@options.as_json
def key(as_json: bool) -> None:
    """Print the key that verifies checkpoints."""
    with output.opened() as store:
        _print("key", evidence.verifier_key(store), as_json)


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
        return f"{entry.seq:>7}  {at}  (no body)"
    name = (entry.name or "").rpartition("/")[2]
    place = f"{name}:{entry.line}" if entry.line else name
    session = short_id(entry.session or "")
    what = f"{place} ({entry.marker})" if entry.marker else place
    return (
        f"{entry.seq:>7}  {at}  {entry.route:4}  {session:8}  {entry.size:>9,} B  {what}".rstrip()
    )


def _tell(result: Verification, folder: Path) -> None:
    from provevi.cli.screen import line, text

    entries = count(result.entries, "entry", "entries")
    if not result.ok:
        line(
            text(
                f"✗ The record isn't intact: {count(len(result.problems), 'problem')}.", "bold red"
            )
        )
        for problem in result.problems[:PROBLEMS_ON_SCREEN]:
            line("  " if problem.seq is None else f"  entry {problem.seq}: ", problem.what)
        if len(result.problems) > PROBLEMS_ON_SCREEN:
            line(text("  --json lists more.", "dim"))
        return
    line(text(f"✓ {entries} verified", "bold green"), text(f" in {folder}", "dim"))
    for sentence in result.established:
        line(f"  {sentence}")
    line(text("\nNot shown by this check:", "dim"))
    for sentence in result.not_established:
        line(text(f"  {sentence}", "dim"))
