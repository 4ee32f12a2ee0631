"""The command that moves a hub from its folder into PostgreSQL and a bucket."""

from contextlib import closing

import click

from provevi.cli import options, output
from provevi.errors import WrongCall
from provevi.model.wording import count


@click.command()
@options.dry_run
@options.yes
@options.as_json
def move(dry_run: bool, yes: bool, as_json: bool) -> None:
    """Move a stopped hub into PostgreSQL and S3, and verify it there."""
    from provevi.hub import opening
    from provevi.hub.hub import default_folder

    if not (cluster := opening.cluster_from()):
        raise WrongCall(f"Name the cluster in {opening.URL}, {opening.BUCKET} and {opening.KEY}.")
    from provevi.hub.moving.moving import prepared

    folder = default_folder()
    with closing(cluster), prepared(folder, cluster) as plan, output.progress() as progress:
        report, members = plan.report, count(plan.report.members, "member")
        if plan.is_done:
            output.say(f"The hub in {folder} has been moved into this database already.")
        else:
            output.say(
                f"This copies the hub in {folder} ({members}, {report.bytes / 1e6:,.1f} MB) into "
                f"PostgreSQL and the bucket {cluster.bucket.name}, and verifies it there."
            )
            output.say("The folder keeps its data, but won't serve again.")
        if not (plan.is_done or dry_run):
            output.insist("Go ahead?", yes)
            plan.apply(progress)
    if report.applied:
        entries = count(report.entries or 0, "entry", "entries")
        output.say(f"Moved and verified {entries} of {members}. Serve at the same address.")
        output.say("No erasure reaches the folder now. Delete it once the cluster has a backup.")
    if as_json:
        output.print_json(report)
