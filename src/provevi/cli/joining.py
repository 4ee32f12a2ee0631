"""Commands that connect this machine to a team's hub."""

import os
import sys
from datetime import datetime
from typing import TYPE_CHECKING

import click

from provevi.cli import options, output
from provevi.errors import WrongCall
from provevi.home import Home
from provevi.model.sync import Choice, SyncReport
from provevi.model.wording import count

if TYPE_CHECKING:
    from provevi.api.membership import Membership
    from provevi.api.store import Store

ON_SCREEN = 20
ALWAYS = (
    "Of all the rest, the hub still sees the timing: when each entry was recorded, which entries "
    "belong together, and which were erased. It also gets this machine's name, when the recorder "
    "starts and stops, and the id and title of each objective, in whatever project. Secrets are "
    "removed first."
)


@click.command()
@click.argument("url")
@click.option(
    "--project",
    "projects",
    multiple=True,
    metavar="FOLDER",
    help="Share the sessions in or below it. Repeat it for more.",
)
@click.option(
    "--all-projects",
    is_flag=True,
    help="Share every project, also future ones, as a first join does.",
)
@click.option("--no-projects", is_flag=True, help="Share no session.")
@click.option(
    "--since", metavar="TIME", help="Sessions begun since: now (default), 30d, a date, or all."
)
@click.option("--certificate", metavar="FILE", help="The PEM file of a private authority to trust.")
@options.yes
@options.as_json
def join(
    url: str,
    projects: tuple[str, ...],
    all_projects: bool,
    no_projects: bool,
    since: str | None,
    certificate: str | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Connect this machine to a hub, or change what it shares.

    The token is read from PROVEVI_TOKEN, or asked for.
    """
    from msgspec.structs import replace

    from provevi.api import membership
    from provevi.sync import joining, link

    if bool(projects) + all_projects + no_projects > 1:
        raise click.UsageError("Choose one of --project, --all-projects and --no-projects.")
    url = link.check_address(url)
    with output.opened() as store:
        present = joining.current(store.home)
        before = present if present and present.url == url else None
        joined = joining.introduce(url, _token(before), certificate, present)
        choice, may_ask = joined.choice, sys.stdin.isatty() and not yes
        if projects or all_projects or no_projects:
            choice = replace(choice, projects=None if all_projects else joining.folders(projects))
        elif may_ask:
            choice = replace(choice, projects=_ask_for_projects(store, choice))
        elif store.home.membership.exists() and not present:
            raise WrongCall(
                "The earlier choice can't be read. Give --project, --all-projects or --no-projects."
            )
        if since is None and may_ask and choice.projects != ():
            since = _ask_for_history(bool(before))
        if since is not None:
            choice = replace(choice, since_ms=joining.moment_ms(store, since))
        joined = replace(joined, choice=choice)
        _describe(store, joined, present)
        output.insist("Join on these terms?", yes, default=False)
        joining.join(store.home, joined)
        if as_json:
            return output.print_json({"hub": membership.status(store)})
    output.tell(f"Joined {url}. The recorder sends live, and `provevi sync` sends now.")
    return None


@click.command()
@click.option("--accept", "reason", metavar="REASON", help="Go on after a restore or a rollback.")
@options.as_json
def sync(reason: str | None, as_json: bool) -> None:
    """Send the hub what it lacks, now."""
    from provevi.sync import joining

    with output.opened() as store:
        report = joining.sync(store, reason)
    if as_json:
        output.print_json(report)
    else:
        _tell(report)
    sys.exit(1 if report.notes else 0)


@click.command()
@options.yes
@options.as_json
def leave(yes: bool, as_json: bool) -> None:
    """Stop sending to the hub, and forget its token."""
    from provevi.sync import joining

    home = Home.find()
    if home.membership.exists():
        output.say(
            "The hub keeps what it has, and erasures no longer reach it. To take something back, "
            "first run `provevi erase` and `provevi sync`."
        )
        output.insist("Leave?", yes, default=False)
    url = joining.leave(home)
    if as_json:
        return output.print_json({"left": url})
    return output.tell(f"Left {url or 'the hub'}.")


def _token(before: "Membership | None") -> str:
    if token := os.environ.get("PROVEVI_TOKEN", "").strip() or (before and before.token):
        return token
    if not sys.stdin.isatty():
        raise WrongCall("Put your token in PROVEVI_TOKEN. The hub's admin gives you one.")
    return str(click.prompt("Your token", hide_input=True, err=True)).strip()


def _ask_for_projects(store: "Store", choice: Choice) -> tuple[str, ...] | None:
    from provevi.sync import joining

    reach = joining.reach(store, choice)
    counted = (reach.shared + reach.private).most_common()
    known = [(folder, sessions) for folder, sessions in counted if folder][:ON_SCREEN]
    output.pause_progress()
    for number, (folder, sessions) in enumerate(known, 1):
        output.say(f"{number:4}  {folder}  ({count(sessions, 'session')})")
    numbered = {str(number): folder for number, (folder, _) in enumerate(known, 1)}

    def read(answer: str) -> tuple[str, ...] | None:
        if answer in ("all", "none", "as now"):
            return {"all": None, "none": (), "as now": choice.projects}[answer]
        words = [word.strip() for word in answer.split(",") if word.strip()]
        if wrong := [w for w in words if w not in numbered and not w.startswith(("/", "~", "."))]:
            raise click.UsageError(f"{wrong[0]!r} is neither one of the numbers nor a path.")
        return joining.folders([numbered.get(word, word) for word in words])

    question = "Share which projects? Numbers or paths with commas, all, or none"
    default = "as now" if choice.projects else "all" if choice.projects is None else "none"
    found: tuple[str, ...] | None = click.prompt(question, default, value_proc=read, err=True)
    return found


def _ask_for_history(has_joined: bool) -> str | None:
    question = "Share sessions begun since when? now, a duration such as 30d, a date, or all"
    answer = str(click.prompt(question, "as before" if has_joined else "now", err=True))
    return None if answer == "as before" else answer


def _describe(store: "Store", joined: "Membership", present: "Membership | None") -> None:
    from provevi.sync import joining

    choice, reach = joined.choice, joining.reach(store, joined.choice)
    output.pause_progress()
    output.say(f"{joined.url}, as {joined.member}", bold=True)
    if choice.projects == ():
        output.warn("No session is shared. Choose some with --project or --all-projects.")
    else:
        at = datetime.fromtimestamp(choice.since_ms / 1000, store.zone())
        begun = f"begun since {at:%Y-%m-%d %H:%M}" if choice.since_ms else "past and future"
        output.say(
            f"Shared whole, with prompts, answers, commands and outputs: sessions {begun}, in"
        )
        for folder in choice.projects or ():
            output.say(f"  {folder}")
        if choice.projects is None:
            output.warn("  every project on this machine. --project FOLDER shares less.")
    shared, private = reach.shared.total(), reach.private.total()
    output.say(f"Of the sessions so far, that shares {shared:,} and keeps {private:,} at home.")
    output.say(ALWAYS)
    if present and present.url != joined.url:
        output.warn(f"This leaves {present.url}, which keeps what it has.")
    elif present:
        output.say("What was sent before stays on the hub, until it is erased.")


def _tell(report: SyncReport) -> None:
    sent = f"{count(report.entries, 'header')} and {count(report.bodies, 'body', 'bodies')}"
    click.echo(f"Sent {sent}." if report.bytes else "Nothing to send.")
    output.warn(*report.notes)
