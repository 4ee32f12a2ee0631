"""Apply a content mode to a transcript, so that every format obeys it alike."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import get_args

from msgspec.structs import replace

from provevi import config
from provevi.errors import WrongCall
from provevi.export.content import WORD, ContentMode, Veil
from provevi.home import Home
from provevi.model.facts import Detail
from provevi.model.transcripts import Texts, Transcript
from provevi.model.views import Activity

# Details that hold an id or a word from a fixed list. Any other may hold what someone wrote.
_PLAIN = {
    *("agent_id", "call_id", "request_id", "response_id"),
    *("decided_by", "decision", "purpose", "stop_reason", "trigger"),
}


def veil(home: Home, content: ContentMode, most_bytes: int | None = None) -> Veil:
    if content != "redact":
        return Veil(content, home.key("export"), most_bytes=most_bytes)
    from provevi.privacy.redactor import Redactor

    redactor = Redactor(home.key("fingerprint"), config.load_privacy(home.config).patterns)
    return Veil(content, home.key("export"), redactor.redact, most_bytes)


def veiling(home: Home, content: ContentMode) -> Callable[[Transcript], Transcript]:
    if content not in get_args(ContentMode):
        raise WrongCall(f"The content mode must be one of {', '.join(get_args(ContentMode))}.")
    return (lambda whole: whole) if content == "raw" else partial(_veiled, veil(home, content))


def _veiled(veil: Veil, whole: Transcript) -> Transcript:
    def read(wanted: Sequence[Activity]) -> list[Texts]:
        if not veil.shows_text:
            return [{} for _ in wanted]
        return [
            {field: veil.content(field, text) for field, text in texts.items()}
            for texts in whole.read(wanted)
        ]

    session = whole.session
    session = replace(
        session,
        id=veil.identifier(session.id),
        agent=veil.identifier(session.agent),
        agent_version=session.agent_version and veil.name(session.agent_version),
        models=[veil.identifier(model) for model in session.models],
        project=_text(veil, session.project),
        title=_text(veil, session.title),
        branch=_text(veil, session.branch),
    )
    activities = [_activity(veil, activity) for activity in whole.activities]
    lengths = whole.lengths if veil.shows_text else {name: {} for name in whole.lengths}
    return Transcript(session, whole.state, activities, lengths, read, whole.side_calls)


def _activity(veil: Veil, activity: Activity) -> Activity:
    details = ((name, _detail(veil, name, value)) for name, value in activity.details.items())
    return replace(
        activity,
        name=veil.name(activity.name, activity.kind in ("turn", "subagent")) or activity.kind,
        summary=_text(veil, activity.summary),
        details={name: value for name, value in details if value is not None},
        inherited_from=activity.inherited_from and veil.identifier(activity.inherited_from),
    )


def _detail(veil: Veil, name: str, value: Detail) -> Detail | None:
    if not isinstance(value, str) or (name in _PLAIN and WORD.fullmatch(value)):
        return value
    return _text(veil, value)


def _text(veil: Veil, text: str | None) -> str | None:
    return veil.text(text) if text and veil.shows_text else None
