"""What provevi aims for, and whether a run's results meet it."""

from typing import NamedTuple

OURS = "provevi"
NOISE = 1.1
RATES = {"spans_per_s", "omit_rate", "redact_rate", "times_smaller"}  # Of these, more is better.

_HTTP_SEARCH = "server", "http_common_ms"

# With a peer, the limit is for the peer's figure divided by provevi's. Without, for provevi's.
# A peer comes with the name of its figure, if that is another.
TARGETS = [
    ("`PreToolUse` p50, times faster than agent-pd", "hooks", "pre_p50_ms", "agent-pd", 5),
    ("… p99", "hooks", "pre_p99_ms", "agent-pd", 2),
    ("… p99 during an import", "busy-hooks", "pre_p99_ms", "agent-pd", 2),
    ("100 KB `PostToolUse` p50, times faster", "hooks", "post_p50_ms", "agent-pd", 5),
    ("… p99", "hooks", "post_p99_ms", "agent-pd", 2),
    ("… p99 during an import", "busy-hooks", "post_p99_ms", "agent-pd", 2),
    ("Codex: `PreToolUse` p50, times faster", "codex-hooks", "pre_p50_ms", "agent-pd", 5),
    ("Import, times faster than agentsview", "import", "wall_s", "agentsview", 2),
    ("Codex: import, times faster", "codex-import", "wall_s", "agentsview", 2),
    ("Store, times smaller than keeping all", "import", "store_mb", "agentsview-keep-all", 2),
    ("Codex: store, times smaller", "codex-import", "store_mb", "agentsview-keep-all", 2),
    ("Import, peak memory (MB)", "import", "peak_mb", None, 500),
    ("Import of one big rollout, peak memory (MB)", "big-rollout", "peak_mb", None, 500),
    ("Import with nothing new, times faster", "commands", "nothing_new_ms", "agentsview", 1),
    ("Usage report, times faster", "commands", "usage_ms", "agentsview", 2),
    ("Search command, rare word, times faster", "server", "command_rare_ms", "agentsview", 1.5),
    ("… common word", "server", "command_common_ms", "agentsview", 1.5),
    ("HTTP search, times faster than claude-code-log", *_HTTP_SEARCH, "claude-code-log", 1),
    ("… than the scan that finds all", *_HTTP_SEARCH, "agentsview-keep-all scan_common_ms", 5),
    ("Appended line to search hit, times faster", "server", "live_ms", "agentsview", 5),
    ("Idle recorder, times less memory", "server", "idle_mb", "agentsview", 2),
    ("Idle recorder, CPU (%)", "server", "idle_cpu_percent", None, 0.1),
    ("Request bodies, times smaller", "bodies", "times_smaller", None, 100),
    ("A late byte's cost ÷ an early one's", "long-session", "late_to_early", None, NOISE),
    ("Receiving spans, times faster than Phoenix", "receive", "wall_s", "phoenix", 20),
    ("Verifying events, times faster than aileron", "events", "verify_us", "aileron", 3),
    ("Appending events, times as fast as witness-log", "events", "append_us", "witness-log", 1),
    ("Backfill (spans a second)", "backfill", "omit_rate", None, 10_000),
]

# How many times its figure at the main size provevi may take at the largest.
LINEAR = 1.2  # Times the ratio of the sizes.
SCALING = [
    ("Import (s)", "import", "wall_s", LINEAR),
    ("Import, peak memory (MB)", "import", "peak_mb", 1),
    ("Verify (s)", "commands", "verify_wall_s", LINEAR),
    ("Verify, peak memory (MB)", "commands", "verify_peak_mb", 1),
    ("`PreToolUse` hook, p50 (ms)", "hooks", "pre_p50_ms", 2),
    ("100 KB `PostToolUse` hook, p50 (ms)", "hooks", "post_p50_ms", 2),
    ("Usage report (ms)", "commands", "usage_ms", 2),
    ("Search command, rare word (ms)", "server", "command_rare_ms", 2),
    ("Search over HTTP, rare word (ms)", "server", "http_rare_ms", 2),
]
PAGE_SCALING = 2

# Unlike a target, a check doesn't depend on the machine, and fails the run.
CHECKS = [
    ("Every hook is in the ledger, once", "hooks", "all_recorded", True),
    ("Every Codex hook is in the ledger, once", "codex-hooks", "all_recorded", True),
    ("Every hook during an import is in the ledger, once", "busy-hooks", "all_recorded", True),
    ("Every hook during a backlog is in the ledger, once", "backlog-hooks", "all_recorded", True),
    ("Every hook during a hang is in the ledger, once", "outage-hooks", "all_recorded", True),
    ("The received spans' totals equal the sender's", "receive", "exact", True),
    ("A backfill sends each span once, with the generator's totals", "backfill", "exact", True),
    ("Totals equal the generator's after each import", "import", "exact", True),
    ("Totals equal the generator's after one with nothing new", "commands", "exact", True),
    ("Totals of the Codex history equal the generator's", "codex-import", "exact", True),
    ("Totals of the big rollout equal the generator's", "big-rollout", "exact", True),
    ("The command finds every planted word", "server", "command_missed", []),
    ("The API finds every planted word", "server", "http_missed", []),
    ("Every request body is in the ledger, once", "bodies", "all_recorded", True),
    ("The long session's calls are each counted once", "long-session", "exact", True),
    ("Each question gets its right answer", "questions", "wrong", []),
    ("The hub's totals equal the members'", "hub", "exact", True),
]


class Verdict(NamedTuple):
    label: str
    ours: float | str
    other: float | str  # What it is compared with.
    value: float
    target: str
    met: bool


def figure(results, part, subject, name):
    return results.get(part, {}).get(subject, {}).get(name)


def verdicts(results):
    """Those for which one size's results have the figures."""
    for label, part, name, peer, limit in TARGETS:
        if (ours := figure(results, part, OURS, name)) is None:
            continue
        if peer:
            peer, _, their_name = peer.partition(" ")
            if theirs := figure(results, part, peer, their_name or name):
                times = theirs / ours
                yield Verdict(label, ours, theirs, times, f"≥ {limit:,}", times >= limit)
        elif name in RATES:
            yield Verdict(label, "", "", ours, f"≥ {limit:,}", ours >= limit)
        else:
            yield Verdict(label, "", "", ours, f"< {limit:,}", ours < limit)


def scaling(main, largest, times_the_size):
    """Of the pages, it gives the one that slows most, and each that misses."""

    def compare(label, before, after, limit):
        times = after / before
        return Verdict(label, before, after, times, f"≤ {limit:.3g}", times <= limit)

    for label, part, name, limit in SCALING:
        figures = [figure(results, part, OURS, name) for results in (main, largest)]
        if all(figures):
            yield compare(label, *figures, limit * times_the_size if limit is LINEAR else limit)
    before, after = (
        figure(results, "pages", OURS, "later_ms") or {} for results in (main, largest)
    )
    pages = [
        compare(f"Page `{path}` (ms)", before[path], after[path], PAGE_SCALING)
        for path in before.keys() & after.keys()
    ]
    pages.sort(key=lambda page: -page.value)
    yield from [page for page in pages if not page.met] or pages[:1]


def checks(sizes):
    """Each must hold at every size."""
    return {
        label: all(value == expected for value in values)
        for label, part, name, expected in CHECKS
        if (
            values := [
                value
                for results in sizes.values()
                if (value := figure(results, part, OURS, name)) is not None
            ]
        )
    }


def failures(sizes):
    crashed = [
        f"{part} of {subject} at {mb} MB"
        for mb, results in sizes.items()
        for part, subjects in results.items()
        for subject, figures in subjects.items()
        if "failed" in figures
    ]
    return crashed + [label for label, met in checks(sizes).items() if not met]
