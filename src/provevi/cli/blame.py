"""The `blame` command."""

import os
import re

import click

from provevi.cli import options, output
from provevi.model import wording
from provevi.model.blame import Blame, Match
from provevi.model.facts import summarise
from provevi.model.views import Filters

SHOWN_LINES = 4
# Compilers and editors add a column, which is ignored.
NUMBERED = r"(.+?):([0-9]{1,12})(?:[-,]([0-9]{1,12})|:[0-9]+)?"
COLOURS = {"certain": "green", "likely": "yellow", "possible": "red"}


@click.command()
@click.argument(
    "target", metavar="[FILE[:LINE[-LAST]]]", required=False, type=click.Path(readable=False)
)
@click.option("--commit", metavar="SHA", help="Ask about this commit, by any name that git knows.")
@click.option("--repository", "-C", metavar="FOLDER", help="Look there, and not in this folder.")
@options.filters
@click.option("--limit", "-n", type=click.IntRange(1, 10**6), default=50, show_default=True)
@options.as_json
def blame(
    target: str | None,
    commit: str | None,
    repository: str | None,
    filters: Filters,
    limit: int,
    as_json: bool,
) -> None:
    """Find the prompt and tool call behind a line or commit."""
    from provevi.api.blame import blame as ask

    first = last = None
    numbered = re.fullmatch(NUMBERED, target or "")
    if numbered and not os.path.exists(os.path.join(repository or "", numbered[0])):
        target, first, last = numbered[1], int(numbered[2]), int(numbered[3] or numbered[2])
    with output.opened() as store:
        found = ask(
            store,
            target,
            first,
            last,
            commit=commit,
            repository=repository,
            filters=filters,
            limit=limit,
        )
    return output.print_json(found) if as_json else _render(found)


def _render(found: Blame) -> None:
    for match in found.matches:
        _render_match(match, names_files=bool(found.commit))
    notes = list(found.notes)
    if found.matches and found.unmatched:
        notes.append(f"No recorded call wrote {found.unmatched:,} of the {found.lines:,} lines.")
    if found.more:
        notes.append("There are more. Raise --limit.")
    for note in notes:
        output.tell(note)


def _render_match(match: Match, names_files: bool) -> None:
    where = f"{match.agent} · {wording.project_name(match.project)} · {wording.age(match.at)}"
    click.echo(
        f"{_styled(wording.short_id(match.session), fg='cyan')}  "
        f"{_styled(match.confidence, fg=COLOURS[match.confidence])}  {_styled(where, dim=True)}"
    )
    _row("prompt", _styled(summarise(match.prompt or "not recorded"), bold=True))
    edits = match.role == "edit" and match.lines and (match.summary or "")[:1] in "{*"
    call = f"{match.tool}  {'' if edits else match.summary or ''}".strip()
    _row("call", f"{_styled(call)}  {_styled(match.activity, dim=True)}")
    _row("why", _styled(match.why))
    places = [
        f"{os.path.relpath(each.file) + ':' if names_files else ''}{each.first}"
        + (f"-{each.last}" if each.last > each.first else "")
        for each in match.lines
    ]
    if places:
        _row("lines", _styled(", ".join(places)))
    texts = [pair for each in match.lines for pair in enumerate(each.text, each.first)]
    for number, text in texts[:SHOWN_LINES]:
        click.echo(f"{_styled(f'{number:>8} │', dim=True)} {_styled(text[:160])}")
    if len(texts) > SHOWN_LINES:
        click.echo(_styled(f"{'':>8} │ and {len(texts) - SHOWN_LINES:,} more", dim=True))
    click.echo()


def _row(label: str, value: str) -> None:
    click.echo(f"  {_styled(f'{label:<6}', dim=True)}  {value}")


def _styled(text: str, fg: str | None = None, bold: bool = False, dim: bool = False) -> str:
    return click.style(
        output.safe(text).replace("\n", " "), fg=fg, bold=bold or None, dim=dim or None
    )
