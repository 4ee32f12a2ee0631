"""The commands that manage a hub's members. They also work while it runs."""

from typing import TYPE_CHECKING, get_args

import click

from provevi.cli import options, output
from provevi.errors import ProveviError
from provevi.model.hub import Issued, Member, Permission

if TYPE_CHECKING:
    from provevi.hub.hub import Hub

permission = click.option(
    "--permission",
    "permissions",
    multiple=True,
    type=click.Choice(get_args(Permission)),
    help="activity.read reads everyone's activity. admin manages members and retention. "
    "metrics reads /metrics.",
)


def opened(*, create: bool = False) -> "Hub":
    from provevi.hub.hub import REGISTRY, Hub, default_folder
    from provevi.hub.opening import cluster_from

    if cluster := cluster_from():
        click.get_current_context().call_on_close(cluster.close)
        if not (create or cluster.has("registry")):
            raise ProveviError("There is no hub in that database. `provevi hub serve` makes one.")
    elif not (create or (default_folder() / REGISTRY).exists()):
        raise ProveviError(f"There is no hub in {default_folder()}. `provevi hub serve` makes one.")
    return Hub(default_folder(), cluster=cluster)


@click.group()
def member() -> None:
    """Add, list, change and revoke members."""


@member.command()
@click.argument("name")
@permission
@options.as_json
def add(name: str, permissions: tuple[str, ...], as_json: bool) -> None:
    """Add a member, and show their tokens once."""
    with opened(create=True) as hub:
        _show_tokens(hub.members.add(name, permissions), as_json)


@member.command("list")
@options.as_json
def list_members(as_json: bool) -> None:
    """List the members, also those who were revoked."""
    with opened() as hub:
        members = hub.members.all()
    if as_json:
        return output.print_json({"members": members})
    width = max((len(each.name) for each in members), default=0)
    for each in members:
        click.echo(f"{each.name:{width}}  added {each.added_at:%Y-%m-%d}  {_standing(each)}")
    return None


@member.command()
@click.argument("name")
@permission
@options.as_json
def permit(name: str, permissions: tuple[str, ...], as_json: bool) -> None:
    """Give a member exactly these permissions, or with none named, none."""
    with opened() as hub:
        _show(hub.members.permit(name, permissions), as_json)


@member.command()
@click.argument("name")
@click.option("--otlp-only", is_flag=True, help="Replace only the token in agents' settings.")
@options.as_json
def rotate(name: str, otlp_only: bool, as_json: bool) -> None:
    """Replace a member's tokens, and sign their browsers out."""
    with opened() as hub:
        _show_tokens(hub.members.rotate(name, otlp_only=otlp_only), as_json)


@member.command()
@click.argument("name")
@options.yes
@options.as_json
def revoke(name: str, yes: bool, as_json: bool) -> None:
    """End a membership for good. The record stays, under that name."""
    with opened() as hub:
        hub.members.named(name)
        output.insist(f"{name} can never be a member again. Go on?", yes, default=False)
        _show(hub.members.revoke(name), as_json)


@member.command()
@click.argument("name")
@click.option("--limit", type=click.IntRange(1, 100_000), default=50, help="How many. 50 at first.")
@options.as_json
def accesses(name: str, limit: int, as_json: bool) -> None:
    """List who has read a member's activity, or managed their membership."""
    with opened() as hub:
        found = hub.accesses(hub.members.named(name), limit)
    if as_json:
        return output.print_json(found)
    for each in found.accesses:
        what = f"read {each.what}" if each.act == "read" else each.what
        output.tell(f"{each.at.astimezone():%Y-%m-%d %H:%M}  {each.by} {what!s}")
    return None


def _show(found: Member, as_json: bool) -> None:
    if as_json:
        output.print_json({"member": found})
    else:
        click.echo(f"{found.name}: {_standing(found)}")


def _show_tokens(issued: Issued, as_json: bool) -> None:
    if as_json:
        return output.print_json(issued)
    click.echo(f"{issued.member.name}: {_standing(issued.member)}. These are shown only now.")
    if issued.token:
        click.echo(f"For `provevi join` and signing in:\n  {issued.token}")
    return click.echo(f"For agents' settings, as it can only send OTLP:\n  {issued.otlp_token}")


def _standing(found: Member) -> str:
    if found.revoked_at:
        return f"revoked {found.revoked_at:%Y-%m-%d}"
    return ", ".join(found.permissions) or "reads their own activity"
