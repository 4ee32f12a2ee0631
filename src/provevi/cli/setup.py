"""Commands that edit agents' settings."""

from collections.abc import Sequence
from typing import get_args

import click

from provevi.api.setup import Change, Removal, Setup
from provevi.cli import options, output
from provevi.errors import ProveviError
from provevi.home import Home
from provevi.model.plans import Scope

DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}

agents = click.option("--agent", "agents", multiple=True, metavar="AGENT", help="Only this agent.")
dry_run = click.option("--dry-run", is_flag=True, help="Show the diff, and change nothing.")


@click.command()
@agents
@click.option("--scope", type=click.Choice(get_args(Scope)), default="user", show_default=True)
@click.option("--event", "events", multiple=True, metavar="EVENT", help="Only this hook event.")
@click.option(
    "--keep-history", type=int, metavar="DAYS", help="Have the agent keep its own files this long."
)
@click.option("--service", is_flag=True, help="Run the recorder as a systemd or launchd user unit.")
@dry_run
@options.yes
@options.as_json
def setup(
    agents: tuple[str, ...],
    scope: Scope,
    events: tuple[str, ...],
    keep_history: int | None,
    service: bool,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Register with each agent found, and start the recorder."""
    plan = Setup(Home.find(), agents, scope, events, keep_history, service)
    if not plan.agents and not service:
        raise ProveviError("No agent was found. Name one with --agent to register anyway.")
    done = "Recording. Restart the sessions that are open, so that they load the settings."
    if not plan.changes:
        done = "Recording from session files, which needs no change to any settings."
    _carry_out(plan, done, dry_run, yes, as_json)


@click.command()
@agents
@click.option("--scope", type=click.Choice(get_args(Scope)), help="Only this scope.")
@dry_run
@options.yes
@options.as_json
def uninstall(
    agents: tuple[str, ...], scope: Scope | None, dry_run: bool, yes: bool, as_json: bool
) -> None:
    """Undo `setup`, and keep the store."""
    home = Home.find()
    plan = Removal(home, agents, scope)
    _carry_out(plan, f"Done. What was recorded stays in {home.path}.", dry_run, yes, as_json)


def describe(changes: Sequence[Change], *, diff: bool, err: bool = True) -> None:
    for change in changes:
        click.secho(output.safe(f"{change.path}: {change.summary}"), bold=True, err=err)
        for line in change.diff.splitlines() if diff else ():
            click.secho(output.safe(line), fg=DIFF_COLOURS.get(line[:1]), err=err)
        for note in change.notes:
            click.echo(output.safe(f"  • {note}"), err=err)


def _carry_out(plan: Setup | Removal, done: str, dry_run: bool, yes: bool, as_json: bool) -> None:
    describe(plan.changes, diff=dry_run, err=as_json)
    notes: list[str] = []
    if not dry_run:
        if any(change.changed for change in plan.changes):
            output.insist("Go ahead? (--dry-run shows the diff)", yes)
        notes = plan.apply()
        for message in (*notes, done):
            click.echo(output.safe(message), err=as_json)
    if as_json:
        output.print_json({"applied": not dry_run, "changes": plan.changes, "notes": notes})
