"""What one process of a hub counts. No label takes its value from a request or a record."""

from collections.abc import Iterator
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from provevi.hub import jobs
from provevi.hub.crew import Crew
from provevi.hub.worker import Job, Outcome

PREFIX = "provevi_hub"
SECONDS = (0.005, 0.025, 0.1, 0.3, 1, 3, 10, 60, 600)
REASONS = (
    *("invalid", "unknown_token", "forbidden", "conflict", "too_large", "too_often"),
    *("overloaded", "indexing", "unavailable", "fault"),
)
# The way in that each job stands for, and the place of its body among its arguments.
_INGEST = {jobs.sync_entries.__name__: ("sync", 0), jobs.receive.__name__: ("otlp", 1)}


class Metrics:
    def __init__(self, **crews: Crew) -> None:
        self.registry, self._crews = CollectorRegistry(), crews
        counter = partial(Counter, namespace=PREFIX, registry=self.registry)
        gauge = partial(Gauge, namespace=PREFIX, registry=self.registry)
        times = partial(Histogram, namespace=PREFIX, registry=self.registry, buckets=SECONDS)
        self.requests = counter("requests", "Requests answered.", ["route", "method", "status"])
        self.latency = times("request_seconds", "Time until an answer begins.", ["route"])
        self.refusals = counter("refusals", "Requests that were turned away.", ["reason"])
        self.streams = gauge("open_streams", "Live views that are open.")
        self._batches = counter("ingested_batches", "Batches and OTLP requests taken.", ["way"])
        self._entries = counter("ingested_entries", "Entries that they added to logs.", ["way"])
        self._bytes = counter("ingested_bytes", "Their bytes, as sent.", ["way"])
        self._jobs = counter("jobs", "Jobs that workers have ended.", ["job", "outcome"])
        self._job_seconds = times("job_seconds", "Time that a worker spent on a job.", ["job"])
        self._last = gauge("job_last_success_timestamp_seconds", "When one last worked.", ["job"])
        # A series that starts at its first event would hide that event from `rate`.
        for reason in REASONS:
            self.refusals.labels(reason)
        for way, _ in _INGEST.values():
            for each in (self._batches, self._entries, self._bytes):
                each.labels(way)
        for crew in crews.values():
            crew.ended = self._count_job
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def collect(self) -> Iterator[Metric]:
        depth = GaugeMetricFamily(
            f"{PREFIX}_queue_depth", "Jobs that wait for a worker.", labels=["crew"]
        )
        restarts = CounterMetricFamily(
            f"{PREFIX}_worker_restarts", "Workers that were replaced.", labels=["crew"]
        )
        for name, crew in self._crews.items():
            depth.add_metric([name], crew.waiting)
            restarts.add_metric([name], crew.restarts())
        yield from (depth, restarts)

    def _count_job(self, job: Job, outcome: Outcome, seconds: float) -> None:
        name, arguments = job[0].__name__, job[2]
        self._jobs.labels(name, "failed" if outcome.error else "done").inc()
        self._job_seconds.labels(name).observe(seconds)
        if outcome.error:
            return
        self._last.labels(name).set_to_current_time()
        if name in _INGEST:
            way, body = _INGEST[name]
            self._batches.labels(way).inc()
            self._entries.labels(way).inc(outcome.entries)
            self._bytes.labels(way).inc(len(arguments[body]))
