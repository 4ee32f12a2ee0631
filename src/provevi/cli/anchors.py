"""Commands that keep checkpoints outside the store."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from provevi.api import anchoring
from provevi.capture import daemon
from provevi.cli import options, output
from provevi.config import ANCHOR_SECONDS, AnchorTable
from provevi.errors import ProveviError, WrongCall
from provevi.home import Home
from provevi.model.anchors import WAY_ON, Anchors

LEARNS = {
    "witness": "the log's random name, its size and root hash, and when you record. No entry",
    "timestamp": "a hash of each checkpoint, and when you record. No entry, and no size",
    "folder": "the log's random name, its size and root hash, and when you record. No entry",
}
SHOWS = {
    "witness": "a rollback, a fork or an edit, and by when each entry existed",
    "timestamp": "by when each entry existed, but no rollback or fork",
    "folder": "a rollback, a fork or an edit, once synced to where this machine can't delete",
}


@click.group()
def anchor() -> None:
    """Keep checkpoints where the signing key can't reach."""


@anchor.group()
def add() -> None:
    """Add a witness, a timestamp authority or a folder.

    An agent can read the store's signing key, so only something outside the store can show that
    the record wasn't rewritten. An anchor gets checkpoints, and never an entry.
    """


def _adding(command: options.Command) -> options.Command:
    flags: list[Callable[[options.Command], options.Command]] = [
        options.as_json,
        click.option("--replace", is_flag=True, help="Replace the anchor of this name."),
        click.option(
            "--every",
            type=click.FloatRange(1, 30 * 86_400),
            default=ANCHOR_SECONDS,
            metavar="SECONDS",
            help=f"The least time between checkpoints ({ANCHOR_SECONDS:.0f}).",
        ),
        click.option("--name", help="Its name here, if not its kind."),
    ]
    for flag in flags:
        command = flag(command)
    return add.command()(command)


@_adding
@click.argument("url")
@click.option("--key", required=True, help="The witness's verifier key, or a file that holds it.")
def witness(url: str, key: str, every: float, **rest: Any) -> None:
    """A C2SP witness, which cosigns only a log that has grown."""
    _add(anchoring.witness(url, key, every), **rest)


@_adding
@click.argument("url")
@click.option("--root", type=Path, required=True, metavar="PEM", help="Its root certificate.")
def timestamp(url: str, root: Path, every: float, **rest: Any) -> None:
    """An RFC 3161 authority, which dates each checkpoint."""
    _add(anchoring.authority(Home.find(), url, root, every), **rest)


@_adding
@click.argument("path", type=Path)
def folder(path: Path, every: float, **rest: Any) -> None:
    """A folder that you sync to somewhere else."""
    _add(anchoring.folder(Home.find(), path, every), **rest)


@anchor.command("list")
@options.as_json
def list_all(as_json: bool) -> None:
    """Show each anchor, how far it has got, and any alarm."""
    with output.opened() as store:
        found = anchoring.survey(store)
    _tell(found, as_json)
    if not found.anchors and not as_json:
        output.say("There is no anchor. See `provevi anchor add --help`.")
    sys.exit(1 if found.alarms or any(view.fault for view in found.anchors) else 0)


@anchor.command()
@click.argument("names", nargs=-1)
@options.as_json
def now(names: tuple[str, ...], as_json: bool) -> None:
    """Send the latest checkpoint to every anchor, or to those named."""
    with output.opened() as store:
        found = anchoring.now(store, names)
    _tell(found, as_json)
    sys.exit(1 if found.alarms or any(view.fault or view.error for view in found.anchors) else 0)


@anchor.command()
@click.argument("name")
@options.as_json
def remove(name: str, as_json: bool) -> None:
    """Stop sending to an anchor."""
    anchoring.remove(Home.find(), name)
    if as_json:
        output.print_json({"removed": name})
    else:
        output.tell(f"Removed {name}. It keeps what it was sent, and its receipts stay.")


@anchor.command()
@click.option("--reason", required=True, help="Why the store differs. It goes into the ledger.")
@options.yes
@options.as_json
def accept(reason: str, yes: bool, as_json: bool) -> None:
    """Go on after a restore, a rollback or a fork.

    The store leaves the log that an anchor disagrees with, and goes on in a new one. The ledger
    records that, and `verify` tells of it from then on.
    """
    if not reason.strip():
        raise WrongCall("--reason is empty.")
    if not (alarms := anchoring.alarms(Home.find())):
        raise ProveviError("There is no alarm to accept. `provevi verify` looks for one.")
    for alarm in alarms:
        output.say(alarm.sentence, fg="red")
    output.insist("Record in the ledger that you accept this, and go on?", yes)
    with output.opened() as store:
        found = anchoring.accept(store, alarms, reason)
    output.say("Accepted, and recorded in the ledger.")
    _tell(found, as_json)


def _add(table: AnchorTable, name: str | None, replace: bool, as_json: bool) -> None:
    with output.opened() as store:
        found = anchoring.add(store, name, table, replace)
    _tell(found, as_json, is_new=True)
    if not daemon.find(store.home):
        output.say("The recorder, which keeps to the schedule, isn't running. Run `provevi up`.")


def _tell(found: Anchors, as_json: bool, is_new: bool = False) -> None:
    if as_json:
        return output.print_json(found)
    from provevi.cli.views.screen import fact, line, text

    for number, view in enumerate(found.anchors):
        line(text("\n" * bool(number) + "Added " * is_new + view.name, "bold"))
        fact("stopped", view.fault, "red")
        if not view.kind:
            continue
        fact(view.kind, f"{view.where}, at most every {view.every_seconds:,g} s")
        fact("has", view.reach)
        fact("failed", view.error, "red")
        if is_new:
            fact("learns", LEARNS[view.kind])
            fact("shows", SHOWS[view.kind])
        if is_new and view.kind == "witness":
            fact("enrol", "its operator needs these two, and again after a copy or a restore:")
            fact("  origin", found.origin)
            fact("  key", found.key)
    for alarm in found.alarms:
        line(text(f"✗ {alarm.sentence}", "bold red"))
    return line(text(f"  → {WAY_ON}", "cyan")) if found.alarms else None
