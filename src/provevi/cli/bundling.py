"""The command that bundles a session, and the way in which other commands open a bundle."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from provevi.cli import options, output
from provevi.errors import WrongCall
from provevi.model.wording import count

if TYPE_CHECKING:
    from provevi.api.store import Store

MOST_WITHHELD = 1_000_000


@click.command()
@click.argument("session")
@click.argument("more", nargs=-1, metavar="")
@click.option(
    "--output",
    "-o",
    "file",
    required=True,
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="The zip file to write.",
)
@click.option("--without-content", is_flag=True, help="Only headers and proofs.")
@click.option(
    "--withhold", multiple=True, metavar="SEQ…", help="Leave out these bodies, as in 7 9 12-20."
)
@click.option("--with-history", is_flag=True, help="Add what a fork copied from another session.")
@click.option(
    "--with-reasons",
    is_flag=True,
    help="Add the reasons that were given for erasures and rollbacks.",
)
@click.option(
    "--against",
    type=Path,
    multiple=True,
    metavar="PATH",
    help="A checkpoint that the recipient has, or a folder of them. Adds the proof for it.",
)
@options.overwrite
@options.as_json
def bundle(
    session: str,
    more: tuple[str, ...],
    file: Path,
    without_content: bool,
    withhold: tuple[str, ...],
    with_history: bool,
    with_reasons: bool,
    against: tuple[Path, ...],
    yes: bool,
    as_json: bool,
) -> None:
    """Put a session into one file that verifies offline.

    `verify`, `show` and `export` take that file, and need no store.
    """
    from provevi.api import bundling
    from provevi.api.verifying import verifying
    from provevi.model.bundles import Disclosure

    if more and not withhold:
        raise WrongCall("A bundle holds one session.")
    disclosure = Disclosure(
        content=not without_content,
        withhold=frozenset(seq for words in (*withhold, *more) for seq in _seqs(words)),
        history=with_history,
        reasons=with_reasons,
    )
    given = verifying.given(against=against)
    with output.opened() as store:
        if bundling.check_target(store.home, file):
            output.insist(f"{file} exists. Overwrite it?", yes)
        made = bundling.save(store, session, file, disclosure, given)
    output.warn(*made.notes)
    if as_json:
        return output.print_json(made)
    entries, size = count(made.entries, "entry", "entries"), f"{made.bytes / 1e6:,.2f} MB"
    states = f"{made.present:,} present, {made.withheld:,} withheld, {made.erased:,} erased"
    output.tell(f"{made.session}: {entries} ({states}) in {made.path} ({size}).")
    return click.echo(f"Give the recipient this key by another route: {made.key}")


@contextmanager
def store_or_bundle(name: str | None, key: str | None) -> Iterator["Store"]:
    """Open the bundle if `name` is one's file, and else the user's store."""
    if name is None or not is_bundle(name):
        if key is not None:
            raise WrongCall("--key is for a bundle. `provevi verify --key` checks the store.")
        with output.opened() as store:
            yield store
        return
    from provevi.api import bundling
    from provevi.api.verifying import verifying

    with bundling.opened(Path(name), verifying.given(key)) as found:
        output.warn(*found.notes)
        yield found


def is_bundle(name: str) -> bool:
    """A session may be named like a file, but not like a zip file."""
    if name.lower().endswith(".zip"):
        return True
    if not os.path.isfile(name):
        return False
    with open(name, "rb") as file:
        return file.read(2) == b"PK"


def _seqs(words: str) -> Iterator[int]:
    for word in words.split(","):
        first, dash, last = word.strip().partition("-")
        ends = first, last if dash else first
        if not all(end.isascii() and end.isdecimal() and len(end) < 18 for end in ends):
            raise WrongCall(f"--withhold takes entries such as 7 or 12-20, not {word!r}.")
        if not 0 < len(found := range(int(ends[0]), int(ends[1]) + 1)) <= MOST_WITHHELD:
            raise WrongCall(f"--withhold can't take the range {word}.")
        yield from found
