"""A hub that takes in a team's live work, while a lead watches presence and opens its pages."""

import math
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import psutil

from benchmarks.hub_callers import WATCHED, Lead, Member
from benchmarks.hub_engines import ENGINES
from benchmarks.meters import percentile, shell, timed
from benchmarks.report import row
from benchmarks.subjects import provevi_totals
from benchmarks.tapes import AGENTS, BATCH_SECONDS, OBJECTIVE, Tape
from provevi.home import Home
from tests.faults.hub_process import HubProcess
from tests.live.sandbox import HOME, STORE

TAPES = 2
AGENT_BYTES_A_SECOND = 8000
HEADROOM = 1.02  # The time runs on until the last answer.
FLOOD_SHARE = 0.5  # Of the paced stretch's work, sent again with no pauses.
PAGE_MS, PRESENCE_MS = 300, 1000
SUMMED = ("model_calls", "tool_calls", "output", "cache_read")


class Played(NamedTuple):
    seconds: float
    cpu_seconds: float
    raw_mb: float
    batches: int
    entries: int
    delays_ms: list[float]


def measure(subject, job):
    job.members = job.members or ENGINES[job.engine].members
    prepared, others = _prepare(job), set(psutil.Process().children())
    with ENGINES[job.engine].started(HOME / "hub") as engine:
        servers = [each.pid for each in set(psutil.Process().children()) - others]
        return _measure(job, engine, servers, *prepared)


def _measure(job, engine, servers, tapes, paced, flood, totals):
    with HubProcess(engine.folder, engine.variables) as hub:
        members = [Member(hub, f"member-{n}", tapes[n % len(tapes)]) for n in range(job.members)]
        lead, senders = Lead(hub), members[: len(tapes)]
        backlog = _play(senders, {tape: tape.backlog for tape in tapes}, ())
        _copy_backlogs(hub, engine, members, senders)
        pids = (hub.process.pid, *servers)
        hub.admit(Home(STORE), hub.add(WATCHED))
        shell("provevi setup --yes --agent claude-code")
        paths, caller = _paths(members[0]), lead.caller()
        first_ms = max(timed(caller.ask, path) for path in paths.values())

        done = threading.Event()
        with ThreadPoolExecutor(len(members) + 2) as pool:
            beside = [pool.submit(lead.browse, paths, done), pool.submit(lead.follow, done)]
            beside += [pool.submit(m.beat, n / len(members), done) for n, m in enumerate(members)]
            try:
                live = _play(members, paced, pids, is_paced=True)
                memory_mb = sum(_each(pids, lambda each: each.memory_full_info().pss)) / 1e6
            finally:
                done.set()
        for each in beside:
            each.result()
        most = _play(members, flood, pids)

        counted, expected = provevi_totals(lead.caller().json("/api/usage")), Counter()
        for member in members:
            expected.update({name: totals[member.tape][name] for name in SUMMED})
    stored_mb, logs_mb = engine.sizes_mb()

    def ranks(values):
        return percentile(values, 50), percentile(values, 95)

    goal_mb = job.members * AGENTS * AGENT_BYTES_A_SECOND / 1e6
    presence, found = lead.waits.pop("presence"), lead.waits.pop("found")
    earlier = [batch for member in members for batch in member.tape.backlog]
    entries = sum(batch.entries for batch in earlier)
    raw_mb = sum(batch.raw_bytes for batch in earlier) / 1e6 + live.raw_mb + most.raw_mb
    rows = [
        row("Raw capture taken in (MB/s)", live.raw_mb / live.seconds, at_least=goal_mb),
        row(
            "… batches / entries a second", live.batches / live.seconds, live.entries / live.seconds
        ),
        row("… a batch until searchable, p50 / p95 (ms)", *ranks(live.delays_ms)),
        row("… a hook until a search finds it (ms)", *ranks(found)),
        row("… a hook until the board shows its state (ms)", *ranks(presence), under=PRESENCE_MS),
        *(row(f"… {name} (ms)", *ranks(ms), under=PAGE_MS) for name, ms in lead.waits.items()),
        row("… CPU (cores)", live.cpu_seconds / live.seconds),
        row("… CPU (s per GB)", 1000 * live.cpu_seconds / live.raw_mb),
        row("… memory (MB)", memory_mb),
        row("The slowest page's first request, at rest (ms)", first_ms),
        row("Highest rate in live batches (MB/s)", most.raw_mb / most.seconds),
        row("Highest rate of a backlog of session files (MB/s)", backlog.raw_mb / backlog.seconds),
        row("Disk (MB per GB of raw capture)", 1000 * stored_mb / raw_mb),
        row("… and write-ahead logs, which don't grow with it (MB)", logs_mb),
        row("Batches that got 429 or 503", sum(member.batches.refusals for member in members)),
    ]
    return {
        "head": f"{job.members:,} members on {job.engine}, after {entries:,} entries",
        "rows": rows,
        "exact": expected.items() <= counted.items(),
    }


def _prepare(job):
    entries, rate = math.ceil(job.prefill / job.members), AGENTS * AGENT_BYTES_A_SECOND * HEADROOM
    with HubProcess(HOME / "studio") as studio:
        tapes = [
            Tape(HOME / f"tape-{n}", studio, f"tape {n} {job.seed}", entries)
            for n in range(min(TAPES, job.members))
        ]
        paced = {tape: tape.stretch(job.hub_seconds, rate) for tape in tapes}
        flood = {tape: tape.stretch(job.hub_seconds * FLOOD_SHARE, rate) for tape in tapes}
    return tapes, paced, flood, {tape: tape.finish() for tape in tapes}


def _copy_backlogs(hub, engine, members, senders):
    """The hub then starts anew, so it remembers nothing."""
    originals = {member.tape: member.name for member in senders}
    hub.kill()
    engine.copy([(originals[member.tape], member.name) for member in members[len(senders) :]])
    hub.start()
    for member in senders:
        member.batches.hang_up()


def _paths(member):
    own = f"/members/{member.name}"
    return {
        "Board": "/",
        "Team sessions": "/sessions",
        "Team usage": "/usage",
        "Team search, a common word": "/search?q=return",
        "Team search, an absent word": "/search?q=zqabsent",
        "Team objectives": "/objectives",
        "A member's timeline": f"{own}/timeline",
        "An objective's trace": f"{own}/objectives/{OBJECTIVE}",
        "A live session": f"{own}/sessions/{member.tape.sessions[0]}",
    }


def _play(members, stretches, pids, is_paced=False):
    cpu, start = _cpu_seconds(pids), time.monotonic()

    def play(number, member):
        own_start = start + BATCH_SECONDS * number / len(members)
        return member.play(stretches[member.tape], own_start if is_paced else None)

    with ThreadPoolExecutor(len(members)) as pool:
        delays = [
            1000 * each for own in pool.map(play, range(len(members)), members) for each in own
        ]
    seconds = time.monotonic() - start
    batches = [batch for member in members for batch in stretches[member.tape]]
    raw_mb, entries = sum(b.raw_bytes for b in batches) / 1e6, sum(b.entries for b in batches)
    return Played(seconds, _cpu_seconds(pids) - cpu, raw_mb, len(batches), entries, delays)


def _cpu_seconds(pids):
    return sum(_each(pids, lambda process: sum(process.cpu_times()[:4])))


def _each(pids, read):
    for parent in map(psutil.Process, pids):
        for process in (parent, *parent.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                yield read(process)
