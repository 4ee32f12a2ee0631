"""Commands that tell how provevi is set up."""

import sys

import click
import msgspec

from provevi.api import agents as catalogue
from provevi.api import destinations
from provevi.api.doctor import doctor as checking
from provevi.cli import options, output
from provevi.cli.views.screen import line, table, text
from provevi.home import Home
from provevi.model import wording

MARKS = {"ok": ("✓", "green"), "warning": ("!", "bold yellow"), "problem": ("✗", "bold red")}


@click.command()
@click.option("--dismiss", is_flag=True, help="Forget the losses noted so far.")
@options.as_json
def doctor(dismiss: bool, as_json: bool) -> None:
    """Check the store, the recorder and each route, and name the fix."""
    home = Home.find()
    if dismiss:
        checking.dismiss_losses(home)
    diagnosis = checking.diagnose(home)
    if as_json:
        output.print_json(diagnosis)
    else:
        width = max(len(check.name) for check in diagnosis.checks)
        for check in diagnosis.checks:
            line(text(*MARKS[check.level]), text(f" {check.name:{width}}  ", "bold"), check.message)
            if check.fix:
                line(text(f"  {'':{width}}  → {check.fix}", "cyan"))
    sys.exit(0 if diagnosis.ok else 1)


@click.command()
@options.as_json
def agents(as_json: bool) -> None:
    """List the agents, and what each can report."""
    with output.opened() as store:
        reports = catalogue.reports(store)
    if as_json:
        return output.print_json({"agents": reports})
    for agent in reports:
        state = "registered" if agent.registered else "not registered"
        found = "found" if agent.present else "not found"
        about = filter(None, (agent.id, agent.package, agent.maturity, found, state))
        line(text(agent.title, "bold"), text(f"  {' · '.join(about)}", "dim"))
        line(text(f"  {'tested':7}", "cyan"), agent.tested_against or "(its adapter doesn't say)")
        for route in agent.routes:
            at = route.last_recorded_at
            when = f"  (last recorded {wording.age(at)})" if at else ""
            line(text(f"  {route.route:7}", "cyan"), route.reports, text(when, "dim"))
            for number, gap in enumerate(route.gaps):
                line(text(f"  {'':7}{'' if number else 'lacks':6}{gap}", "dim"))
        line()
    return None


@click.command()
@options.as_json
def config(as_json: bool) -> None:
    """Show each setting, and where it came from."""
    home = Home.find()
    found = destinations.settings(home)
    if as_json:
        return output.print_json(
            {"home": str(home.path), "file": str(home.config), "settings": found}
        )
    line(str(home.config), "" if home.config.exists() else text("  (not there yet)", "dim"), "\n")
    rows = [
        [
            setting.name,
            "(not set)" if setting.value is None else msgspec.json.encode(setting.value).decode(),
            "file" if setting.source == str(home.config) else setting.source,
        ]
        for setting in found
    ]
    return table(["SETTING", "VALUE", "FROM"], rows, stretch=1)
