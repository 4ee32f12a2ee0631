"""Commands that edit agents' settings."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import click

from provevi.api.setup import Change, Managed, Removal, Setup
from provevi.cli import options, output
from provevi.errors import ProveviError, WrongCall
from provevi.home import Home
from provevi.model.plans import Scope

DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}

agents = click.option("--agent", "agents", multiple=True, metavar="AGENT", help="Only this agent.")
dry_run = click.option("--dry-run", is_flag=True, help="Show the diff, and change nothing.")
root = click.option(
    "--root",
    type=click.Path(path_type=Path),
    metavar="FOLDER",
    help="With --scope managed: use this folder in place of /.",
)
settings_file = click.option(
    "--settings-file",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE",
    help="With --agent: use this file in place of the agent's usual one.",
)


@click.command()
@agents
@click.option("--scope", type=click.Choice(get_args(Scope)), default="user", show_default=True)
@click.option("--event", "events", multiple=True, metavar="EVENT", help="Only this hook event.")
@click.option("--without-event", "without", multiple=True, metavar="EVENT", help="Not this one.")
@click.option(
    "--keep-history", type=int, metavar="DAYS", help="Have the agent keep its own files this long."
)
@click.option("--service", is_flag=True, help="Run the recorder as a systemd or launchd user unit.")
@click.option(
    "--strict/--no-strict",
    default=None,
    help="Block each prompt and tool call that can't be recorded. It stays as it is if not given.",
)
@settings_file
@root
@dry_run
@options.yes
@options.as_json
def setup(
    agents: tuple[str, ...],
    scope: Scope,
    events: tuple[str, ...],
    without: tuple[str, ...],
    keep_history: int | None,
    service: bool,
    strict: bool | None,
    settings_file: Path | None,
    root: Path | None,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Register with each agent found, and start the recorder."""
    if _is_managed(scope, root) and not settings_file:
        if events or without or service or keep_history is not None:
            raise WrongCall("--event, --keep-history and --service are each user's own choice.")
        done = (
            "Registered. Each user's hooks go to that user's own store. Telemetry needs a user's "
            "own token, which their `provevi setup` adds."
        )
        _carry_out(Managed(agents, root, strict=strict), done, dry_run, yes, as_json)
        return
    plan = Setup(Home.find(), agents, scope, events, keep_history, service, strict, settings_file)
    if not plan.agents and not service:
        raise ProveviError("No agent was found. Name one with --agent to register anyway.")
    for event in dict.fromkeys(without):
        plan.leave_out(event, plan.agents)
    for shared in () if yes or dry_run else plan.shared:
        question = f"{shared.problem} Leave that hook out?"
        if shared.agent not in plan.strict and output.confirm(question, yes=False):
            plan.leave_out(shared.event, [shared.agent])
    done = "Recording. Restart the sessions that are open, so that they load the settings."
    if not plan.changes:
        done = "Recording from session files, which needs no change to any settings."
    _carry_out(plan, done, dry_run, yes, as_json)


@click.command()
@agents
@click.option("--scope", type=click.Choice(get_args(Scope)), help="Only this scope.")
@settings_file
@root
@dry_run
@options.yes
@options.as_json
def uninstall(
    agents: tuple[str, ...],
    scope: Scope | None,
    settings_file: Path | None,
    root: Path | None,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Undo `setup`, and keep the store."""
    if _is_managed(scope, root) and not settings_file:
        done = "Done. Users' own registrations and stores stay."
        _carry_out(Managed(agents, root, removing=True), done, dry_run, yes, as_json)
        return
    home = Home.find()
    plan = Removal(home, agents, scope, settings_file)
    done = "Done." if plan.changes else "No settings needed a change."
    _carry_out(plan, f"{done} What was recorded stays in {home.path}.", dry_run, yes, as_json)


def describe(changes: Sequence[Change], *, diff: bool, err: bool = True) -> None:
    for change in changes:
        click.secho(output.safe(f"{change.path}: {change.summary}"), bold=True, err=err)
        for line in change.diff.splitlines() if diff else ():
            click.secho(output.safe(line), fg=DIFF_COLOURS.get(line[:1]), err=err)
        for note in change.notes:
            output.tell(f"  • {note}", err=err)


def _is_managed(scope: Scope | None, root: Path | None) -> bool:
    if root and scope != "managed":
        raise WrongCall("--root goes with --scope managed.")
    return scope == "managed"


def _carry_out(
    plan: Setup | Removal | Managed, done: str, dry_run: bool, yes: bool, as_json: bool
) -> None:
    describe(plan.changes, diff=dry_run, err=as_json)
    warnings = [] if isinstance(plan, Removal) else plan.warnings
    mode: dict[str, object] = {}
    if not isinstance(plan, Removal) and plan.strict is not None:
        mode["strict"] = [agent.id for agent in plan.strict]
        click.echo(_strictness([agent.title for agent in plan.strict]), err=as_json)
    output.warn(*warnings)
    notes: list[str] = []
    if not dry_run:
        if any(change.changed for change in plan.changes):
            output.insist("Go ahead? (--dry-run shows the diff)", yes)
        notes = plan.apply()
        for message in (*notes, done):
            output.tell(message, err=as_json)
    if as_json:
        notes = [*warnings, *notes]
        output.print_json({"applied": not dry_run, "changes": plan.changes, "notes": notes} | mode)


def _strictness(agents: Sequence[str]) -> str:
    if not agents:
        return "Strict mode: off in this scope, so these hooks never block."
    return (
        f"Strict mode: on for {' and '.join(agents)}. A prompt or tool call that can't be recorded "
        "is blocked. --no-strict turns that off."
    )
