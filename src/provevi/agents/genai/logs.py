"""Content that a program sends as log records, apart from the span that it belongs to."""

from collections.abc import Iterable, Iterator

from provevi.agents.genai import conventions, spans
from provevi.agents.genai.content import Messages, Texts
from provevi.model import otlp
from provevi.model.otlp import Json


def texts(records: Iterable[Json]) -> Iterator[tuple[str, str | None, Texts]]:
    """Yield the id of each span that they give content to, any session named, and that content."""
    found: dict[tuple[str, str | None], Messages] = {}
    for record in records:
        attributes = otlp.attributes(record)
        name = conventions.text(record, "eventName") or conventions.text(attributes, "event.name")
        if not name or not (span := otlp.identifier(record.get("spanId"))):
            continue
        body, session = otlp.plain(record.get("body", {})), conventions.session(attributes)
        field = attributes.get("provevi.field")
        if name.startswith("gen_ai."):
            found.setdefault((span, session), Messages()).add_event(name, attributes, body)
        elif name == "provevi.content" and field in spans.FIELDS and body:
            yield span, session, {field: spans.as_text(field, str(body))}
    for (span, session), messages in found.items():
        if said := messages.texts():
            yield span, session, said
