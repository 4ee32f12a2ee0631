"""Commands that run the recorder."""

import sys

import click
import msgspec

from provevi.api import anchoring, importing, recording
from provevi.cli import options, output
from provevi.errors import ProveviError
from provevi.home import Home
from provevi.model import wording
from provevi.model.health import Status


@click.command()
@options.yes
@click.option("--no-browser", is_flag=True, help="Only print the web address.")
@options.as_json
def up(yes: bool, no_browser: bool, as_json: bool) -> None:
    """Import history, register with agents, and start recording."""
    from provevi.cli.importing import summary, tell_notices

    recording.clear_the_way(Home.find())
    with output.opened() as store:
        report = importing.import_files(store)
    tell_notices(report)
    output.say(summary(report))
    registered = _offer_setup(store.home, yes)
    recording.start(store.home)
    with output.opened() as store:
        now, totals = recording.status(store), store.usage(by="agent").totals
    if not now.url:
        raise ProveviError("Another program has the recorder's port. Run `provevi setup`.")
    if as_json:
        output.print_json(
            {"url": now.url, "pid": now.pid, "registered": registered, "imported": report}
        )
    else:
        cost = wording.dollars(totals.cost_usd, totals.at_least)
        held = f"{wording.count(totals.sessions, 'session')} so far, {cost} at list prices"
        click.echo(f"\n{click.style('Recording.', fg='green', bold=True)} {held}.\n{now.url}")
    if not no_browser and sys.stdout.isatty():
        recording.open_browser(store.home, now.url)


@click.command()
@options.as_json
def status(as_json: bool) -> None:
    """Show the recorder, and each live session's state."""
    with output.opened() as store:
        now = recording.status(store)
    alarms = anchoring.alarms(store.home)
    if as_json:
        output.print_json(msgspec.structs.asdict(now) | {"alarms": alarms})
    else:
        for alarm in alarms:
            told = output.safe(f"✗ {alarm.sentence} See `provevi anchor list`.")
            click.secho(told, fg="red", bold=True)
        _tell(now)


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), help="Listen here, now and from now on.")
@click.option("--debug", is_flag=True, help="Log each step, without its content.")
@click.option("--on-demand", is_flag=True, hidden=True)
@click.option("--take-over", is_flag=True, hidden=True)
def serve(port: int | None, debug: bool, on_demand: bool, take_over: bool) -> None:
    """Run the recorder in the foreground."""
    from provevi.recorder.serve import serve

    serve(Home.find(), "demand" if on_demand else "service" if take_over else "person", port, debug)


@click.command()
@options.as_json
def stop(as_json: bool) -> None:
    """Stop the recorder until the next `up`, `setup` or `serve`."""
    pid = recording.stop(Home.find())
    if as_json:
        output.print_json({"stopped": pid is not None, "pid": pid})
    else:
        what = "Stopped the recorder." if pid else "The recorder wasn't running."
        click.echo(f"{what} Hooks are spooled until `provevi up`.")


@click.command()
@click.argument("agent", required=False)
@click.option("--event", metavar="NAME", help="The event, if the payload doesn't name it.")
@click.option("--delivery-id", metavar="ID", help="Record a redelivery under this id only once.")
@click.option("--session", metavar="ID", help="The session that the payload belongs to.")
@click.option("--parent", metavar="ID", help="The session that started that one.")
@click.option("--attribute", multiple=True, metavar="NAME=VALUE", help="Keep this with it.")
def hook(**_: object) -> None:
    """Record one hook payload from stdin.

    With no AGENT, it goes to the one that recognises it. It prints only what that agent needs in
    order to go on, and exits with 0 whatever happens. `setup` registers a faster form of it.
    """
    # Only its help is here: `provevi.__main__` runs it before any argument is parsed.


def _offer_setup(home: Home, yes: bool) -> bool:
    from provevi.api.setup import Setup, is_registered
    from provevi.cli.setup import describe

    try:
        if is_registered(home):  # Perhaps with fewer events, by the user's choice.
            return True
        plan = Setup(home)
        if not any(change.changed for change in plan.changes):
            plan.apply()  # It still finds the recorder a port.
            if not plan.agents:
                output.say("No agent was found. Run `provevi setup` once one is installed.")
            return bool(plan.changes)
        describe(plan.changes, diff=False)
        if not output.confirm("Register, to record hooks and telemetry too?", yes):
            output.say("Not registered, so only session files are recorded. See `provevi setup`.")
            return False
        for note in plan.apply():
            output.say(note)
    except ProveviError as error:
        output.say(f"Not registered: {error}", fg="yellow")
        return False
    output.say("Registered. Restart the sessions that are open, so that they load the settings.")
    return True


def _tell(now: Status) -> None:
    from provevi.cli.views.screen import STATE_STYLES, line, table, text

    if now.running and not now.responding:
        line(text("● Not answering", "bold red"), "  `provevi up` restarts the recorder.")
    elif now.running:
        line(text("● Recording", "bold green"), text(f"  process {now.pid}", "dim"))
        line("  ", now.url or text("Another program has its port. Run `provevi setup`.", "yellow"))
    else:
        what = "Stopped" if now.stopped_by_user else "Not running"
        line(text(f"○ {what}", "bold yellow"), "  `provevi up` starts the recorder.")
    line(text(f"  {wording.count(now.entries, 'entry', 'entries')} in {now.home}", "dim"))
    if (hub := now.hub) and hub.url:
        behind = ", and a backlog to send" * hub.has_backlog
        line(text(f"  {hub.entries:,} with the hub {hub.url}, as {hub.member}{behind}", "dim"))
    if hub and hub.error:
        line(text(f"  {hub.error} See `provevi doctor`.", "red" if hub.refused else "yellow"))
    if now.losses:
        line(text("  Some events were lost this week. See `provevi doctor`.", "red"))
    line()
    if not now.sessions:
        line("No live sessions.")
        return
    rows = [
        [
            text(wording.short_id(session.id), "cyan"),
            text(session.state, STATE_STYLES[session.state]),
            text(wording.age(session.last_active_at)),
            text(wording.project_name(session.project)),
            text(session.title or ""),
        ]
        for session in now.sessions
    ]
    table(["SESSION", "STATE", "ACTIVE", "PROJECT", "TITLE"], rows)
