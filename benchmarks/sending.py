"""provevi sending the history to a sink, and what that does to a subject's hooks.

The sink is in this process, which the meters leave out.
"""

import gzip
import itertools
import json
from concurrent.futures import ThreadPoolExecutor

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks import hooks
from benchmarks.meters import cost, shell
from tests.live.sandbox import HOME, wait_for
from tests.sink import HANG, Sink

OUTPUT_TOKENS = "gen_ai.usage.output_tokens"  # Each model call has it, and nothing else does.
BACKLOG_SECONDS = 3600


def measure_backfill(subject, job):
    shell(subject.first_import)
    results = {"exact": True}
    for mode in ("omit", "redact"):
        with Sink() as sink:
            spent = cost(f"provevi export --to {sink.url} --content {mode} --json > sent.json")
        spans = json.loads((HOME / "sent.json").read_text())["spans"]
        results["exact"] &= _is_exact(sink, spans, job.truth)
        spent |= {"spans": spans, "rate": spans / spent["wall_s"]}
        results |= {f"{mode}_{name}": value for name, value in spent.items()}
    return results


def _is_exact(sink, count, truth):
    ids, outputs = [], []
    for request in sink.requests:
        message = ExportTraceServiceRequest.FromString(gzip.decompress(request.wire))
        for scope in (scope for part in message.resource_spans for scope in part.scope_spans):
            for span in scope.spans:
                ids.append(span.span_id)
                outputs += [a.value.int_value for a in span.attributes if a.key == OUTPUT_TOKENS]
    expected = count, count, truth["totals"]["model_calls"], truth["tokens"]["output"]
    return (len(ids), len(set(ids)), len(outputs), sum(outputs)) == expected


def measure_hooks_during_backlog(subject, job):
    """It is provevi's backlog for every subject, so that each competes with the same load."""
    sink, calls = Sink(), []

    def take(request):
        calls.append(gzip.decompress(request.wire).count(OUTPUT_TOKENS.encode()))
        return 200

    def is_sent():
        return sum(calls) >= job.truth["totals"]["model_calls"]

    sink.rule = take
    agent = _start_sending(subject, job, sink)
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(wait_for, is_sent, "the backlog", BACKLOG_SECONDS)
        agent.use_tools(
            itertools.takewhile(lambda n: not (n and sending.done()), itertools.count())
        )
    sending.result()
    return agent.results()


def measure_hooks_during_hang(subject, job):
    sink = Sink()
    sink.rule = lambda request: HANG
    agent = _start_sending(subject, job, sink)
    agent.use_tools(range(job.tool_calls))
    return agent.results()


def _start_sending(subject, job, sink):
    """Return the subject's agent once the sink has the first request of the history."""
    hooks.set_history_aside()
    shell("provevi import history")
    agent = hooks.ClaudeCode(subject, job.seed)
    shell(f"provevi destination add {sink.url} --history --no-check")
    wait_for(lambda: sink.requests, "the first request", pause=0.01)
    return agent
