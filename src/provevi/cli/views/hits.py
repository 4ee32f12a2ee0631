"""Render search hits, without `screen`: loading that takes longer than most searches do."""

import os

import click

from provevi.cli.output import safe
from provevi.model import wording
from provevi.model.search import Hit, Query, SearchResult


def render(found: SearchResult, query: Query) -> None:
    lines = [part for hit in found.hits for part in (_heading(hit), _snippet(hit))]
    if found.more:
        lines.append(_text("There are more. Raise --limit, or add a word or a filter.", dim=True))
    elif not found.hits:
        lines.append(safe(_nothing(found.query, query.regex)))
    is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    click.echo("\n".join(lines), color=False if is_plain else None)


def _heading(hit: Hit) -> str:
    where = f"  {wording.project_name(hit.project)} · {wording.age(hit.at)} · {hit.activity}"
    return (
        _text(wording.short_id(hit.session), fg="cyan")
        + _text(f"  {_what(hit)}", bold=True)
        + (_text(f" {hit.status}", fg="red") if hit.status in ("error", "denied") else "")
        + _text(where, dim=True)
    )


def _snippet(hit: Hit) -> str:
    parts: list[str] = []
    at = 0
    for start, end in hit.marks:
        parts += safe(hit.snippet[at:start]), _text(hit.snippet[start:end], fg="yellow", bold=True)
        at = end
    return f"  {''.join(parts)}{safe(hit.snippet[at:])}\n" if hit.snippet else ""


def _text(text: str, **style: str | bool) -> str:
    return click.style(safe(text), **style)  # type: ignore[arg-type]


def _what(hit: Hit) -> str:
    if not hit.field:
        return hit.name
    return f"{hit.name} {hit.field}" if hit.kind == "tool_call" else hit.field


def _nothing(asked: str, is_pattern: bool) -> str:
    if not asked:
        return "Nothing passes these filters."
    if is_pattern:
        return f"Nothing matches {asked}"
    if " " in asked and asked[0] == asked[-1] == '"':
        return f"Nothing holds {asked}. Without quotes, the words may stand apart."
    return f"Nothing holds {asked!r}."
