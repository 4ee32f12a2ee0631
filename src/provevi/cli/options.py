"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click
from msgspec.structs import replace

from provevi.errors import WrongCall
from provevi.model.views import Filters

Command = Callable[..., Any]

TIME = "A date, a time, or a duration before now (30d, 24h, 60m)."
FILTERS = {
    "agent": ("AGENT", "Only this agent."),
    "project": ("FOLDER", "Only this folder and those below it, or projects of this name."),
    "model": ("MODEL", "Only this model, by its exact name."),
    "session": ("SESSION", "Only this session: its id, the start of that, or `last`."),
    "since": ("TIME", TIME),
    "until": ("TIME", "Likewise. A date includes its whole day."),
}


def _remember_json(ctx: click.Context, option: click.Parameter, value: bool) -> bool:
    ctx.meta["json"] = value
    return value


as_json = click.option(
    "--json", "as_json", is_flag=True, callback=_remember_json, help="Print one JSON object."
)
key = click.option(
    "--key", metavar="KEY", help="For a bundle: the verifier key to trust, or its file."
)
yes = click.option("--yes", "-y", is_flag=True, help="Don't ask.")
dry_run = click.option("--dry-run", is_flag=True, help="Only show what would happen.")
overwrite = click.option("--yes", "-y", is_flag=True, help="Overwrite FILE without asking.")


def filters(command: Command) -> Command:
    """Add the filter options, and pass them on as one `filters` argument."""

    @wraps(command)
    def collect(**values: Any) -> Any:
        return command(filters=Filters(**{name: values.pop(name) for name in FILTERS}), **values)

    for name, (metavar, text) in reversed(FILTERS.items()):
        click.option(f"--{name}", metavar=metavar, help=text)(collect)
    return collect


def with_session(given: Filters, name: str | None) -> Filters:
    """For a command that also takes the session as an argument."""
    if name is None:
        return given
    if given.session not in (None, name):
        raise WrongCall("Name the session once: as SESSION, or with --session.")
    return replace(given, session=name)
