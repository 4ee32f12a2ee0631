"""OTLP requests of GenAI spans, such as an instrumented program sends."""

import json
import random
import time
from collections import Counter

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from benchmarks.text import Text

IN_A_TRACE, IN_A_REQUEST = 20, 500
SECOND_NS = 10**9


class Program:
    """Each trace is a session of one turn, in which model calls and tool calls alternate."""

    def __init__(self, count, seed):
        self._text, self.totals = Text(random.Random(seed)), Counter()
        self.spans = [span for _ in range(0, count, IN_A_TRACE) for span in self._trace()]

    def requests(self):
        for first in range(0, len(self.spans), IN_A_REQUEST):
            scope = {"spans": self.spans[first : first + IN_A_REQUEST]}
            resource = {"attributes": _pairs({"service.name": "assistant"})}
            batch = {"resource": resource, "scope_spans": [scope]}
            yield ExportTraceServiceRequest(resource_spans=[batch]).SerializeToString()

    def _trace(self):
        draw, session = self._text.rng.randbytes, self._text.uuid()
        trace, root, start_ns = draw(16), draw(8), time.time_ns() - IN_A_TRACE * SECOND_NS

        def span(operation, subject, attributes, first, last, **ids):
            attributes |= {"operation.name": operation, "conversation.id": session}
            return Span(
                trace_id=trace,
                name=f"{operation} {subject}",
                start_time_unix_nano=start_ns + first * SECOND_NS,
                end_time_unix_nano=start_ns + last * SECOND_NS,
                attributes=_pairs({f"gen_ai.{name}": value for name, value in attributes.items()}),
                **ids,
            )

        for step in range(IN_A_TRACE - 1):
            call = self._tool_call() if step % 2 else self._model_call()
            yield span(*call, step, step + 1, span_id=draw(8), parent_span_id=root)
        self.totals["sessions"] += 1
        turn = "invoke_agent", "assistant", {"agent.name": "assistant"}
        yield span(*turn, 0, IN_A_TRACE, span_id=root)

    def _model_call(self):
        text, model = self._text, "claude-sonnet-4-5"
        prompt, output = text.size(40_000, 0.5, 200_000), text.size(200, 1, 8000)
        self.totals.update(model_calls=1, input_uncached=prompt, output=output)
        parts = [{"type": "text", "content": text.prose(6)}]
        reply = {"role": "assistant", "parts": parts, "finish_reason": "stop"}
        attributes = {"provider.name": "anthropic", "request.model": model}
        attributes |= {"usage.input_tokens": prompt, "usage.output_tokens": output}
        return "chat", model, attributes | {"output.messages": json.dumps([reply])}

    def _tool_call(self):
        text = self._text
        self.totals["tool_calls"] += 1
        attributes = {"tool.name": "Bash", "tool.call.id": text.token("toolu_01")}
        attributes["tool.call.arguments"] = json.dumps({"command": f"rg -n {text.name()}"})
        return "execute_tool", "Bash", attributes | {"tool.call.result": text.code(30)}


def _pairs(attributes):
    return [
        {"key": key, "value": {"int_value" if isinstance(value, int) else "string_value": value}}
        for key, value in attributes.items()
    ]
