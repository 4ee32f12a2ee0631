"""The commands that check, copy and destroy what a hub holds."""

import sys
from pathlib import Path

import click

from provevi.cli import erasing as local
from provevi.cli import options, output
from provevi.cli.hub.bucket import bucket
from provevi.cli.hub.members import opened
from provevi.errors import ProveviError, WrongCall
from provevi.model.hub import OPERATOR
from provevi.model.wording import count

PROBLEMS_ON_SCREEN = 10

file = click.argument("file", type=click.Path(path_type=Path))


@click.command()
@click.argument("member", required=False)
@options.as_json
def verify(member: str | None, as_json: bool) -> None:
    """Check each member's log, and their machines' logs."""
    from provevi.hub import verifying
    from provevi.hub.mirror import checking

    with opened() as hub:
        result = verifying.verify(hub, member)
    if as_json:
        output.print_json(result)
    for name, found in () if as_json else result.members.items():
        sign = {"intact": "✓", "altered": "✗", "unchecked": "?"}[found.verdict]
        click.echo(f"{sign} {name}: {count(found.entries, 'entry', 'entries')}, {found.verdict}")
        for problem in [*found.problems, *found.unchecked][:PROBLEMS_ON_SCREEN]:
            where = "" if problem.seq is None else f"entry {problem.seq}: "
            output.tell(f"    {where}{problem.what}")
        for gap in checking.gaps(found):
            output.tell(f"    not shown: {gap}")
        for flag in result.flags.get(name, ()):
            output.tell(f"    flagged on {flag.at:%Y-%m-%d}: {flag.what}")
    sys.exit(0 if result.ok else 1)


@click.command()
@click.argument("member")
@click.option("--session", metavar="SESSION", help="All of this session, with its subagents.")
@click.option("--matching-file", type=Path, metavar="FILE", help="Each line of it, everywhere.")
@click.option("--reason", required=True, help="Why. The member's log keeps this.")
@options.dry_run
@options.yes
@options.as_json
def erase(
    member: str,
    session: str | None,
    matching_file: Path | None,
    reason: str,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Destroy a member's session, or a secret in their record."""
    from provevi.hub import erasing

    if (session is None) == (matching_file is None):
        raise click.UsageError("Choose one of --session and --matching-file.")
    with opened() as hub, hub.store(hub.members.named(member)) as store:
        if matching_file:
            plan = erasing.of_secrets(store, OPERATOR, matching_file, reason)
        else:
            plan = erasing.of_session(store, OPERATOR, session or "", reason)
        local.carry_out(plan, dry_run, yes, as_json)


@click.command()
@click.argument("member")
@click.option("--older-than", required=True, metavar="AGE", help="Such as 180d, or a date.")
@click.option("--reason", help="Why. The member's log keeps this.")
@options.dry_run
@options.yes
@options.as_json
def prune(
    member: str, older_than: str, reason: str | None, dry_run: bool, yes: bool, as_json: bool
) -> None:
    """Destroy a member's old sessions, and keep their usage."""
    from provevi.hub import erasing

    with opened() as hub, hub.store(hub.members.named(member)) as store:
        local.carry_out(erasing.by_age(store, OPERATOR, older_than, reason), dry_run, yes, as_json)


@click.command()
@click.argument("days", required=False, metavar="[DAYS|off]")
@options.yes
@options.as_json
def retention(days: str | None, yes: bool, as_json: bool) -> None:
    """Show or set after how many days everyone's sessions are pruned."""
    from provevi.hub import erasing

    with opened() as hub:
        if days == "off":
            erasing.set_retention(hub.registry, None, OPERATOR)
        elif days is not None:
            if not (days.isdecimal() and len(days) < 10):
                raise WrongCall("Give a number of days, or `off`.")
            output.insist(f"Sessions older than {days} days will be destroyed. Go on?", yes, False)
            erasing.set_retention(hub.registry, int(days), OPERATOR)
        found = erasing.retention_days(hub.registry)
    if as_json:
        output.print_json({"days": found})
    else:
        click.echo(f"Sessions are kept for {count(found, 'day')}." if found else "All is kept.")


@click.command()
@file
@options.overwrite
@options.as_json
def backup(file: Path, yes: bool, as_json: bool) -> None:
    """Copy the hub into one file, while it goes on serving."""
    from provevi.hub.backup import make

    _refuse_on_a_cluster()
    with opened() as hub:
        if file.is_file():
            output.insist(f"{file} exists. Overwrite it?", yes)
        made = make(hub, file)
    if made.problems:
        problems = ". ".join(made.problems)
        raise ProveviError(f"{file} is written, but restoring it passes over these. {problems}.")
    if as_json:
        output.print_json(made)
        return
    held = f"{count(made.entries, 'entry', 'entries')} of {count(made.members, 'member')}"
    output.tell(f"{held}, verified, in {made.path} ({made.bytes / 1e6:,.1f} MB).")
    click.echo("It holds everyone's record and its keys, unencrypted. Keep it private.")


@click.command()
@file
@options.dry_run
@options.yes
@options.as_json
def restore(file: Path, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Verify a backup and bring it back, with the hub stopped."""
    from provevi.hub.backup import prepared
    from provevi.hub.hub import default_folder

    _refuse_on_a_cluster()
    with prepared(default_folder(), file) as restoration:
        members, warnings = len(restoration.stores), list(restoration.warnings())
        output.say(f"The backup is intact, and has the stores of {count(members, 'member')}.")
        output.warn(*warnings)
        if not dry_run:
            output.insist("Go ahead?", yes)
            restoration.apply()
            output.say("Restored. Members' machines send again what the hub now lacks.")
        aside = [each.outlook.aside for each in restoration.stores.values() if each.outlook.aside]
        if aside and not dry_run:
            output.say("The replaced stores are in members/*.replaced-*, where no erasure reaches.")
    if as_json:
        found = {"members": members, "aside": aside, "warnings": warnings}
        output.print_json({"applied": not dry_run, **found})


def _refuse_on_a_cluster() -> None:
    from provevi.hub.opening import cluster_from

    if cluster_from():
        raise WrongCall(
            "This hub is in PostgreSQL and a bucket, so use their own tools: `pg_dump` and a copy "
            "of the bucket, under `provevi hub bucket hold`, and a safe place for "
            "PROVEVI_HUB_KEY. See docs/team/cluster.md."
        )


COMMANDS = (verify, erase, prune, retention, backup, restore, bucket)
