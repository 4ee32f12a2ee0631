"""What a backend has received of a live run, and what it should have."""

from typing import NamedTuple

from tests.live import sandbox


class Span(NamedTuple):
    """A span, whichever backend shows it."""

    trace: str
    id: str
    parent: str | None
    name: str
    failed: bool
    attributes: dict

    @property
    def session(self):
        return self.attributes["gen_ai.conversation.id"]

    @property
    def operation(self):
        """None for an event."""
        return self.attributes.get("gen_ai.operation.name")

    @property
    def step(self):
        return self.attributes.get("gen_ai.tool.name") or self.operation or self.name


def in_sink(sink):
    """Every span that it took, none of which may have come twice."""
    spans = [
        Span(
            each["traceId"],
            each["spanId"],
            each.get("parentSpanId"),
            each["name"],
            each.get("status", {}).get("code") == 2,
            each["attributes"],
        )
        for each in sink.spans
    ]
    assert len({span.id for span in spans}) == len(spans)
    assert len({span.attributes["provevi.activity.id"] for span in spans}) == len(spans)
    return spans


def in_phoenix(phoenix):
    return [
        Span(
            each["context"]["trace_id"],
            each["context"]["span_id"],
            each["parent_id"],
            each["name"],
            each["status_code"] == "ERROR",
            each["attributes"],
        )
        for each in phoenix.spans()
    ]


def wait_until_level(provevi):
    """Wait until every destination has taken all that was recorded."""

    def is_level():
        destinations = provevi.ask("destination", "list")["destinations"]
        progress = [signal for each in destinations for signal in each["progress"]]
        return not any(each["waiting_sessions"] or each["lag_seconds"] for each in progress)

    provevi.wait_for_empty_inbox()
    sandbox.wait_for(is_level, "the destinations to be level", seconds=90, pause=0.5)


def paths(spans):
    """Where each span but an event stands in its trace, as in `invoke_agent/Agent`.

    A span that failed has its `error.type` in brackets.
    """
    by_id = {(span.trace, span.id): span for span in spans}

    def path(span):
        parent = by_id.get((span.trace, span.parent))
        above = path(parent) if parent else [span.parent] if span.parent else []
        mark = f"[{span.attributes['error.type']}]" if span.failed else ""
        return [*above, span.step + mark]

    return sorted("/".join(path(span)) for span in spans if span.operation)


def tokens(spans):
    """The sum over all spans, so that usage on any but a model's counts against it."""
    names = ("input_tokens", "cache_read.input_tokens", "output_tokens")
    return [sum(span.attributes.get(f"gen_ai.usage.{n}", 0) for span in spans) for n in names]


def served(model):
    """What `tokens` should give. By the conventions, input includes the cache."""
    counts = model.totals()["tokens"]
    prompt = counts["input_uncached"] + counts["cache_read"] + counts.get("cache_write", 0)
    return [prompt, counts["cache_read"], counts["output"]]
