"""The adapter for programs that have none of their own. Each is the agent `otel:SERVICE`."""

from collections.abc import Mapping

from provevi.agents.adapter import Adapter, Reader
from provevi.agents.requests import Request, Trail
from provevi.model.facts import Gap
from provevi.model.records import Route

PREFIX = "otel:"
TRACE = "trace"  # The format of what has a trace id.


class GenAi(Adapter):
    id = "otel"
    title = "Any program that sends GenAI spans"
    version = 2
    reports: Mapping[Route, str] = {"otlp": "what its spans hold"}
    gaps: Mapping[Route, tuple[Gap, ...]] = {"otlp": ()}

    def reader(self, format: str) -> type[Reader]:
        from provevi.agents.genai.reader import KeptReader, TraceReader

        return TraceReader if format == TRACE else KeptReader

    def request(self, trail: Trail) -> Request | None:
        from provevi.agents.genai import requests

        return requests.of(trail)
