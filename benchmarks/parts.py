"""The parts of the benchmark. Run in a sandbox, this measures one of them for one subject."""

import json
import os
import socket
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

from benchmarks import hooks, hub, live_session, pages, questions, receiving, sending, server, store
from benchmarks.meters import shell
from benchmarks.subjects import ENVIRONMENT, SUBJECTS
from tests.live import sandbox


@dataclass(frozen=True)
class Part:
    measure: Callable
    suits: Callable  # Whether a subject does this job.
    history: str | None = "mixed"
    runs: int = 1
    on_full_store: bool = False  # It goes on in the home folder that `import` has left.
    at_every_size: bool = False


def is_ours(subject):
    return subject is SUBJECTS["provevi"]


def takes_spans(subject):
    return subject.package in receiving.BACKENDS


def has_hook(subject):
    return subject.register


def imports(subject):
    return subject.first_import


def has_commands(subject):
    return subject.refresh or subject.usage


def imports_codex(subject):
    return subject.first_import and subject.reads_codex


SHARING = {"on_full_store": True, "at_every_size": True}

# In this order, so that the totals are checked before a part adds to the store.
PARTS = {
    "import": Part(store.measure_import, imports, runs=3, at_every_size=True),
    "commands": Part(store.measure_commands, has_commands, **SHARING),
    "server": Part(server.measure, lambda subject: subject.server, **SHARING),
    "hooks": Part(partial(hooks.measure, hooks.ClaudeCode), has_hook, **SHARING),
    "questions": Part(questions.measure, is_ours, on_full_store=True),
    "pages": Part(pages.measure, is_ours, **SHARING),
    "codex-hooks": Part(partial(hooks.measure, hooks.Codex), has_hook, history=None),
    "busy-hooks": Part(hooks.measure_during_import, has_hook),
    "backlog-hooks": Part(sending.measure_hooks_during_backlog, has_hook),
    "outage-hooks": Part(sending.measure_hooks_during_hang, has_hook),
    "codex-import": Part(store.measure_import, imports_codex, history="codex", runs=3),
    "big-rollout": Part(store.measure_import, is_ours, history="rollout"),
    "bodies": Part(live_session.measure_bodies, is_ours, history=None),
    "long-session": Part(live_session.measure_long, is_ours, history=None),
    "receive": Part(receiving.measure, takes_spans, history=None, runs=3),
    "backfill": Part(sending.measure_backfill, is_ours, runs=3),
    "events": Part(store.measure_event_log, lambda subject: subject.event_log, None, runs=5),
    "secrets": Part(store.measure_secret_scan, is_ours),
    "hub": Part(hub.measure, is_ours, history=None),
}
USUAL = ["import", "commands", "server", "hooks", "pages", "busy-hooks", "bodies", "long-session"]

if __name__ == "__main__":
    if not sandbox.is_inside():
        sys.exit("Use `make bench`: this would run the subjects on your own home folder.")
    job = SimpleNamespace(**json.load(sys.stdin))
    os.chdir(sandbox.HOME)
    # `agentsview serve` has no switch for its price downloads, so they get a proxy that refuses.
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        os.environ.update(ENVIRONMENT, HTTPS_PROXY="http://{}:{}".format(*deaf.getsockname()))
        part, subject = PARTS[job.part], SUBJECTS[job.subject]
        json.dump(part.measure(subject, job), sys.stdout)
        if part.on_full_store:
            shell(subject.settle)
