"""Commands that destroy content."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from provevi.cli import options, output
from provevi.model.erasure import ErasureReport
from provevi.model.wording import age, count, project_name, short_id

if TYPE_CHECKING:
    from provevi.api.erasing.plan import Plan

ON_SCREEN = 12


@click.command()
@click.option("--session", metavar="SESSION", help="All of this session, with its subagents.")
@click.option("--secret", metavar="FINGERPRINT", help="This secret, everywhere.")
@click.option("--matching-file", type=Path, metavar="FILE", help="Each line of it, everywhere.")
@click.option("--reason", required=True, help="Why. The ledger keeps this.")
@options.dry_run
@options.yes
@options.as_json
def erase(
    session: str | None,
    secret: str | None,
    matching_file: Path | None,
    reason: str,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Destroy a session or a secret, and keep the proofs."""
    if sum(each is not None for each in (session, secret, matching_file)) != 1:
        raise click.UsageError("Choose one of --session, --secret and --matching-file.")
    from provevi.api.erasing import secret as secrets
    from provevi.api.erasing import sessions

    with output.opened() as store:
        plan: Plan
        if session is not None:
            plan = sessions.SessionErasure(store, session, reason)
        elif matching_file is not None:
            plan = secrets.in_file(store, matching_file, reason)
        else:
            plan = secrets.by_fingerprint(store, secret or "", reason)
        carry_out(plan, dry_run, yes, as_json)


@click.command()
@click.option("--older-than", required=True, metavar="AGE", help="Such as 180d, or a date.")
@click.option("--reason", help="Why. The ledger keeps this.")
@options.dry_run
@options.yes
@options.as_json
def prune(older_than: str, reason: str | None, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Destroy old sessions, and keep their usage and the proofs."""
    from provevi.api.erasing import sessions

    with output.opened() as store:
        carry_out(sessions.Pruning(store, older_than, reason), dry_run, yes, as_json)


def carry_out(plan: "Plan", dry_run: bool, yes: bool, as_json: bool) -> None:
    report = plan.report
    output.pause_progress()
    _show(report)
    if not dry_run:
        if report.entries or report.matches:
            output.insist("This can't be undone. Go on?", yes, default=False)
        plan.carry_out()
        output.pause_progress()
    if as_json:
        output.print_json(report)
    elif report.erased:
        replaced = ", and put cleaned copies in their place" if report.replaced else ""
        freed = f" {_size(report.freed_bytes)} freed." if report.freed_bytes else ""
        click.echo(f"Erased {count(report.erased, 'entry', 'entries')}{replaced}.{freed}")


def _show(report: ErasureReport) -> None:
    if report.entries:
        entries = count(report.entries, "entry", "entries")
        sessions = count(len(report.sessions), "session")
        output.say(f"To be erased: {entries} ({_size(report.bytes)}) of {sessions}.", bold=True)
    else:
        output.say("There is nothing to erase.")
    _list(
        [
            f"{short_id(each.id)}  {each.agent}  {project_name(each.project)}  "
            f"{age(each.last_active_at)}  {(each.title or '')[:50]}"
            for each in report.sessions
        ]
    )
    for match in report.matches:
        which = f"Line {match.line} ({match.fingerprint})" if match.line else "Its text"
        output.say(f"{which} is in plain text in {count(match.entries, 'entry', 'entries')}.")
    for note in report.notes if report.entries or report.matches else ():
        output.say(note)
    if report.copies:
        output.say("Copies that provevi can't reach:", bold=True)
        _list(report.copies[:-2])
        _list(report.copies[-2:])


def _list(lines: list[str]) -> None:
    for line in lines[:ON_SCREEN]:
        output.say(f"  {line}")
    if len(lines) > ON_SCREEN:
        output.say(f"  and {len(lines) - ON_SCREEN:,} more, which --json lists", dim=True)


def _size(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:,.1f} KB"
