"""Sessions as people read them: on a page, or in a file."""

import re
import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, get_args

from provevi.agents import registry
from provevi.api.store import EVERYTHING, Store, query
from provevi.errors import NotFound, WrongCall
from provevi.index import transcript as transcripts
from provevi.index.selection import SessionRow
from provevi.model.transcripts import Excerpt, Transcript
from provevi.model.views import Activity, Filters

if TYPE_CHECKING:
    from provevi.export.content import ContentMode

Format = Literal["markdown", "jsonl", "html"]

FORMATS: tuple[Format, ...] = get_args(Format)
CONTENT_MODES: tuple["ContentMode", ...] = ("omit", "mask", "redact", "raw")
SUFFIXES: dict[Format, str] = {"markdown": ".md", "jsonl": ".jsonl", "html": ".html"}

# Quoting doesn't keep an id from being read as an option, or a control code from a terminal.
_RESUMABLE = re.compile(r"\w[\w.:-]*")
_NO_ACTIVITY = "This session has no such activity."


def export(
    store: Store, format: Format, filters: Filters = EVERYTHING, content: "ContentMode" = "redact"
) -> Iterator[bytes]:
    """Return the pieces of one document with each matching session, oldest first.

    A wrong call raises at once. The store must stay open until the last piece.
    """
    from provevi.api.document_veils import veiling

    if format == "markdown":
        from provevi.documents.markdown import write
    elif format == "jsonl":
        from provevi.documents.jsonl import write
    elif format == "html":
        from provevi.documents.html_file import write
    else:
        raise WrongCall(f"The format must be one of {', '.join(FORMATS)}.")
    veil, rows = veiling(store.home, content), store.matching(filters)
    return (piece.encode() for piece in write(veil(_load(store, row)) for row in rows))


@query
def transcript(store: Store, session: str, excerpt: Excerpt | None = None) -> Transcript:
    """`session` is an id, a unique prefix of one, or "last"."""
    found = transcripts.load(store.index, row := store.row(session), store.prices(), excerpt)
    found.resume_command = _resume_command(row)
    return found


@query
def opening(store: Store, session: str, at: str = "") -> Transcript:
    """Return enough for a first screen, which shows the activity `at` if that is given."""
    row, wanted = store.row(session), _activity_id(at) if at else None
    found = transcripts.opening(store.index, row, store.prices(), wanted)
    found.resume_command = _resume_command(row)
    return found


@query
def activity(store: Store, session: str, activity: str) -> tuple[str, Activity]:
    """Return the session's agent and one activity with its texts, without loading the rest."""
    row = store.row(session)
    if found := transcripts.one(store.index, row, store.prices(), _activity_id(activity)):
        return row.agent, found
    raise NotFound(_NO_ACTIVITY)


def text(store: Store, session: str, of: str, field: str) -> str:
    for name, found in (activity(store, session, of)[1].content or {}).items():
        if name == field:
            return found
    raise NotFound("This session has no such text.")


@query
def identify(store: Store, session: str) -> tuple[str, str]:
    """Return the session's agent and its id."""
    row = store.row(session)
    return row.agent, row.name


def _load(store: Store, row: SessionRow) -> Transcript:
    with store.index.snapshot():
        return transcripts.load(store.index, row, store.prices())


def _activity_id(shown: str) -> int:
    if not re.fullmatch("[0-7][0-9a-f]{15}", shown):
        raise NotFound(_NO_ACTIVITY)
    return int(shown, 16)


def _resume_command(row: SessionRow) -> str | None:
    adapter = registry.get(row.agent)
    if not (adapter and adapter.resume_command and _RESUMABLE.fullmatch(row.name)):
        return None
    command = shlex.join(word.replace("{session}", row.name) for word in adapter.resume_command)
    # An agent finds its sessions by the folder that it starts in.
    if row.project and row.project.startswith("/") and row.project.isprintable():
        return f"cd {shlex.quote(row.project)} && {command}"
    return command
