"""Commands that fill the store and its index."""

import sys
from pathlib import Path

import click

from provevi.api import importing
from provevi.cli import options, output
from provevi.model.evidence import ImportReport
from provevi.model.wording import count

NOTICES_ON_SCREEN = 10


@click.command("import")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False))
@options.as_json
def import_(paths: tuple[Path, ...], as_json: bool) -> None:
    """Record session files.

    A path is a file, or any folder above some. With none, each agent's own folders are searched.
    """
    with output.opened() as store:
        report = importing.import_files(store, paths)
    tell_notices(report)
    if as_json:
        output.print_json(report)
    else:
        output.tell(summary(report))
    sys.exit(1 if report.failed else 0)


@click.command()
@options.as_json
def reindex(as_json: bool) -> None:
    """Rebuild the index from the ledger."""
    with output.opened() as store:
        report = importing.reindex(store)
    tell_notices(report)
    if as_json:
        names = ("entries", "unreadable", "unknown", "notices")
        output.print_json({name: getattr(report, name) for name in names})
    else:
        click.echo(f"Indexed {count(report.entries, 'entry', 'entries')}.{_not_understood(report)}")


def summary(report: ImportReport) -> str:
    excluded = f" {count(report.excluded, 'file')} left out, as excluded." * bool(report.excluded)
    if not report.files:
        return f"No session files in {', '.join(report.searched)}.{excluded}"
    files = count(report.files, "file")
    if not report.entries:
        return f"Nothing new in {files}.{excluded}"
    entries = count(report.entries, "new entry", "new entries")
    size = f" ({report.bytes / 1e6:,.1f} MB)" * (report.bytes > 100_000)
    return f"Recorded {entries}{size} from {files}.{_not_understood(report)}{excluded}"


def _not_understood(report: ImportReport) -> str:
    counts = {"unreadable": report.unreadable, "of unknown types": report.unknown}
    kept = ", ".join(f"{number:,} {what}" for what, number in counts.items() if number)
    return kept and f" Kept but not understood: {kept}."


def tell_notices(report: ImportReport) -> None:
    for notice in report.notices[:NOTICES_ON_SCREEN]:
        place = ":".join(str(part) for part in (notice.path, notice.line) if part)
        place = place or f"entry {notice.seq}"
        output.warn(f"{place}: {notice.what}")
    if len(report.notices) > NOTICES_ON_SCREEN:
        output.warn("There are more such notices. --json lists up to a hundred.")
