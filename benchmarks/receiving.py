"""GenAI spans into a subject's receiver, from the first request until all can be queried."""

import json
import time
from functools import partial

import httpx

from benchmarks.genai_spans import Program
from benchmarks.meters import cost_of, folder_mb, shell
from benchmarks.subjects import provevi_totals
from tests.live import phoenix
from tests.live.sandbox import HOME, wait_for

REST_SECONDS = 2  # For the work of starting to finish.
POLL_SECONDS = 0.25
MOST_SECONDS = 3600


class Provevi:
    def __init__(self):
        shell("provevi up --yes --no-browser")
        status = json.loads(shell("provevi status --json"))
        token = {"Authorization": f"Bearer {status['token']}"}
        self.client = _client(status["otlp"]["endpoint"], token)

    def count(self):
        totals = self.totals()
        return totals["prompts"] + totals["model_calls"] + totals["tool_calls"]

    def totals(self):
        return provevi_totals(self.client.get("/api/usage").raise_for_status().json())


class Phoenix(phoenix.Phoenix):
    def __init__(self):
        super().__init__()
        self.start()
        self.wait_until_ready()
        self.client = _client(phoenix.URL, {})


BACKENDS = {None: Provevi, "arize-phoenix": Phoenix}  # By the subject's package.


def measure(subject, job):
    program, backend = Program(job.spans, job.seed), BACKENDS[subject.package]()
    requests, count = list(program.requests()), len(program.spans)
    assert backend.count() == 0  # This also loads what a query needs.
    time.sleep(REST_SECONDS)
    before = folder_mb(HOME)

    def send_and_find():
        for request in requests:
            wait_for(partial(_takes, backend, request), "room", MOST_SECONDS, POLL_SECONDS)
        wait_for(lambda: backend.count() >= count, "the spans", MOST_SECONDS, POLL_SECONDS)

    results = cost_of(send_and_find)
    results |= {"spans": count, "span_bytes": sum(map(len, requests)) // count}
    results |= {"spans_per_s": count / results["wall_s"], "store_mb": folder_mb(HOME) - before}
    if isinstance(backend, Provevi):
        results["exact"] = program.totals.items() <= backend.totals().items()
    return results


def _client(url, headers):
    return httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=MOST_SECONDS)


def _takes(backend, request):
    headers = {"Content-Type": "application/x-protobuf"}
    answer = backend.client.post("/v1/traces", content=request, headers=headers)
    return answer.status_code != 503 and answer.raise_for_status()
