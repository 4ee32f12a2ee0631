"""The `context` command."""

import click
import msgspec

from provevi.cli import options, output
from provevi.errors import NotFound, WrongCall
from provevi.model.context import Context, Part
from provevi.model.wording import count, mark_invisible

PARTS_ON_SCREEN = 15


@click.command()
@click.argument("activity", default="last")
@click.option("--all", "every", is_flag=True, help="List every part, in the model's order.")
@click.option("--part", metavar="PART", help="Print a part whole, by its number, kind or name.")
@click.option("--raw", is_flag=True, help="Print the request's body.")
@options.as_json
def context(activity: str, every: bool, part: str | None, raw: bool, as_json: bool) -> None:
    """Show what the model saw at a call, and what had changed.

    ACTIVITY is the id of a model call, the start of that, or `last`. A session, a turn or a
    subagent stands for its last call, and a tool call for the call that asked for it.
    """
    from provevi.api import context as api

    if every + (part is not None) + raw + as_json > 1:
        raise WrongCall("Give only one of --all, --part, --raw and --json.")
    with output.opened() as store:
        found = api.context(store, activity)
    if as_json:
        return output.print_json(found)
    if raw:
        return _print(found, _as_json(found.request))
    if part is not None:
        return _print(found, "\n\n".join(each.text for each in _parts(found, part)))
    from provevi.cli.views.context import show

    return show(found, None if every else PARTS_ON_SCREEN)


def _parts(found: Context, name: str) -> list[Part]:
    def names(part: Part) -> tuple[str, ...]:
        file = part.name.replace("\\", "/").rpartition("/")[2]
        return str(part.number), part.kind, part.kind.replace("_", " "), part.name, file

    parts = [part for part in found.parts if name.lower() in map(str.lower, names(part))]
    if name and parts:
        return parts
    raise NotFound(
        f"No part is called {name!r}. This request has {count(len(found.parts), 'part')}, "
        "which --all lists."
    )


def _as_json(request: object) -> str:
    """What a terminal would act on is escaped, which leaves the value as it is."""
    text = msgspec.json.format(msgspec.json.encode(request)).decode()
    active = (char for char in set(text) if mark_invisible(char) != char)
    return text.translate({ord(char): f"\\u{ord(char):04x}" for char in active})


def _print(found: Context, text: str) -> None:
    if found.lacks:
        output.say(f"This request is {found.source}. It lacks {'; '.join(found.lacks)}.", dim=True)
    output.tell(text)
