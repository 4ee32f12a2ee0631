"""A log record for each piece of content, tied to its activity's span."""

from collections.abc import Iterator

from msgspec import Struct

from provevi.export import spans
from provevi.export.attributes import Attributes, Style
from provevi.export.content import CUT
from provevi.model.delivery import Excerpt, SpanId
from provevi.model.views import Activity

EVENT = "provevi.content"
AT_THE_END = ("answer", "thinking", "output")


class Log(Struct, gc=False):
    id: SpanId
    at_ns: int
    body: str | None
    attributes: Attributes


def logs(excerpt: Excerpt, style: Style) -> Iterator[tuple[Activity, SpanId, list[Log]]]:
    veil = style.veil
    for activity, place in spans.placed(excerpt):
        assert place.id
        found, texts = [], excerpt.texts(activity) if veil.shows_text else {}
        for field, measure in excerpt.due[activity.id].items():
            text = texts.get(field)
            body = veil.content(field, text) if text else None
            attributes: Attributes = {
                "event.name": EVENT,
                "gen_ai.conversation.id": veil.identifier(excerpt.session.id),
                "provevi.mapping_version": spans.MAPPING_VERSION,
                "provevi.activity.id": activity.id,
                "provevi.activity.kind": activity.kind,
                "provevi.field": field,
                "provevi.length": measure.length,
                "provevi.hash": veil.hash(measure),
                "provevi.withheld": _why_withheld(veil.mode, measure.length, text, body),
            }
            at = field in AT_THE_END and activity.ended_at
            found.append(Log(place.id, spans.nanoseconds(at or place.started_at), body, attributes))
        yield activity, place.id, found


def _why_withheld(mode: str, length: int, text: str | None, body: str | None) -> str | None:
    if mode not in ("redact", "raw"):
        return f"content_mode_{mode}"
    if body is None:
        return "unreadable" if length else None
    return "size_limit" if text and body.count(CUT) > text.count(CUT) else None
