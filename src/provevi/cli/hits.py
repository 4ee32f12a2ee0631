"""Render search hits."""

from provevi.cli.screen import line, text
from provevi.model import wording
from provevi.model.views import SearchResult
from provevi.model.wording import short_id


def render(found: SearchResult) -> None:
    for hit in found.hits:
        what = f"{hit.name} {hit.field}" if hit.kind == "tool_call" else hit.field
        where = f"  {wording.project_name(hit.project)} · {wording.age(hit.at)}"
        line(text(short_id(hit.session), "cyan"), "  ", text(what, "bold"), text(where, "dim"))
        snippet = text(hit.snippet)
        for start, end in hit.marks:
            snippet.stylize("bold yellow", start, end)
        line("  ", snippet, "\n")
    if not found.hits:
        line(f"Nothing holds {found.query!r}.")
    elif found.more:
        line(text("There are more. Raise --limit, or add a word or a filter.", "dim"))
