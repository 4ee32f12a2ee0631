"""Decide which record each span, log record and metric of a program goes into.

A trace is one source, so that one reader sees all its spans. A record holds one session's data, so
spans whose session isn't known yet stay apart unless they have an ancestor in common.
"""

from msgspec import Struct

from provevi.agents.genai import conventions
from provevi.agents.genai.adapter import PREFIX, TRACE
from provevi.model import otlp
from provevi.model.otlp import Json, Signal


class Filing(Struct, frozen=True, gc=False):
    """Items with the same one share a record."""

    agent: str
    format: str
    source: str
    session: str | None
    branch: str | None = None  # The highest span that is known to be above them.


class Item(Struct, gc=False):
    """A span, a log record or a data point."""

    resource: Json  # Its attributes.
    found: Json


class _Link(Struct, gc=False):
    parent: str | None
    session: str | None


_Links = dict[tuple[str, str, str | None], _Link]  # By agent, trace and span.


def file(signal: Signal, items: list[Item]) -> list[Filing]:
    links: _Links = {}
    filings, generative = [], []
    for item in items:
        resource, found = item.resource, item.found
        agent, attributes = PREFIX + otlp.service(resource), otlp.attributes(found)
        session, span = conventions.session(attributes), otlp.identifier(found.get("spanId"))
        if not (trace := otlp.identifier(found.get("traceId"))):
            session = session or conventions.session(resource)
            filings.append(Filing(agent, "otlp", session or "", session))
            continue
        if signal == "traces" and span:
            links[agent, trace, span] = _Link(otlp.identifier(found.get("parentSpanId")), session)
            if not session and conventions.role(found, attributes) != "other":
                generative.append(len(filings))
        filings.append(Filing(agent, TRACE, trace, session, None if session else span))
    filings = [_climbed(links, filing) if filing.branch else filing for filing in filings]
    # GenAI work with nothing above it to name a session is in that of its trace's id.
    whole = {
        filing: Filing(filing.agent, TRACE, filing.source, filing.source)
        for filing in map(filings.__getitem__, generative)
        if (filing.agent, filing.source, filing.branch) in links
    }
    return [whole.get(filing, filing) for filing in filings]


def _climbed(links: _Links, filing: Filing) -> Filing:
    """Climb to a span that names its session, has no parent, or isn't in the request."""
    agent, trace, span = filing.agent, filing.source, filing.branch
    path: set[str | None] = set()
    while (link := links.get((agent, trace, span))) and link.parent and not link.session:
        if span in path:
            break
        path.add(span)
        span = link.parent
    for passed in path:  # So that a long chain is climbed once.
        links[agent, trace, passed] = _Link(span, None)
    session = link.session if link else None
    return Filing(agent, TRACE, trace, session, None if session else span)
