"""Commands that copy the store to a file, and bring a copy back."""

from pathlib import Path

import click
import msgspec

from provevi.cli import options, output
from provevi.errors import ProveviError
from provevi.home import Home
from provevi.model.wording import count

file = click.argument("file", type=click.Path(path_type=Path))


@click.command()
@file
@options.overwrite
@options.as_json
def backup(file: Path, yes: bool, as_json: bool) -> None:
    """Copy the store into one file, while it goes on recording."""
    from provevi.api.backup.backup import check_target, make

    home = Home.find()
    if exists := check_target(home, file):
        output.insist(f"{file} exists. Overwrite it?", yes)
    made = make(home, file, overwrite=exists)
    if made.problem:
        raise ProveviError(
            f"{file} is written, but can't be restored: {made.problem}. Run `provevi verify`."
        )
    if as_json:
        output.print_json(made)
        return
    entries = count(made.entries, "entry", "entries")
    output.tell(f"{entries}, verified, in {made.path} ({made.bytes / 1e6:,.1f} MB).")
    click.echo("It holds the record and its keys, unencrypted. Keep it private.")


@click.command()
@file
@click.option("--dry-run", is_flag=True, help="Verify FILE and say what would happen, but no more.")
@options.yes
@options.as_json
def restore(file: Path, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Verify a backup and make it the store. The present one is kept."""
    from provevi.api.backup.restoring import prepared

    def tell(line: str) -> None:
        output.tell(line, err=as_json)

    with prepared(Home.find(), file) as restoration:
        outlook = restoration.outlook
        entries = count(outlook.entries, "entry", "entries")
        tell(f"The backup of {outlook.made_at:%Y-%m-%d %H:%M %Z} is intact, and has {entries}.")
        tell(f"It becomes the store in {outlook.store}.")
        if outlook.aside:
            tell(f"What is there now moves to {outlook.aside}.")
        output.warn(*outlook.warnings)
        if not dry_run:
            output.insist("Go ahead?", yes)
            restoration.apply()
            tell("Restored.")
            if outlook.aside:
                tell(f"`erase` doesn't reach {outlook.aside}. Delete it once you don't need it.")
            if outlook.needs_setup:
                tell("Run `provevi setup`: agents' settings need this store's token and port.")
    if as_json:
        output.print_json({"applied": not dry_run, **msgspec.structs.asdict(outlook)})
