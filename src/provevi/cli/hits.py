"""Render search hits."""

from provevi.cli.screen import line, text
from provevi.model import wording
from provevi.model.search import Hit, Query, SearchResult
from provevi.model.wording import short_id


def render(found: SearchResult, query: Query) -> None:
    for hit in found.hits:
        line(
            text(short_id(hit.session), "cyan"),
            text(f"  {_what(hit)}", "bold"),
            text(f" {hit.status}" if hit.status in ("error", "denied") else "", "red"),
            text(f"  {wording.project_name(hit.project)} · {wording.age(hit.at)}", "dim"),
            text(f" · {hit.activity}", "dim"),
        )
        snippet = text(hit.snippet)
        for start, end in hit.marks:
            snippet.stylize("bold yellow", start, end)
        line(*(("  ", snippet, "\n") if hit.snippet else ()))
    if found.more:
        line(text("There are more. Raise --limit, or add a word or a filter.", "dim"))
    elif not found.hits:
        line(_nothing(found.query, query.regex))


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
