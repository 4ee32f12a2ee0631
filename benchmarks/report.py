"""Results as Markdown: a table of figures, then the targets and the checks."""

import operator

OURS = "provevi"
VERDICT = ("Measured", "Target", "Met")

# Each row is a label, a part, and one figure or several.
ROWS = [
    ("`PreToolUse` hook, p50 / p99 (ms)", "hooks", "pre_p50_ms", "pre_p99_ms"),
    ("100 KB `PostToolUse` hook (ms)", "hooks", "post_p50_ms", "post_p99_ms"),
    ("Codex: `PreToolUse` hook (ms)", "codex-hooks", "pre_p50_ms", "pre_p99_ms"),
    ("Codex: 100 KB `PostToolUse` hook (ms)", "codex-hooks", "post_p50_ms", "post_p99_ms"),
    ("`PreToolUse` during an import (ms)", "busy-hooks", "pre_p50_ms", "pre_p99_ms"),
    ("100 KB `PostToolUse` during an import (ms)", "busy-hooks", "post_p50_ms", "post_p99_ms"),
    ("`PreToolUse` while a backlog is sent (ms)", "backlog-hooks", "pre_p50_ms", "pre_p99_ms"),
    ("… and 100 KB `PostToolUse` (ms)", "backlog-hooks", "post_p50_ms", "post_p99_ms"),
    ("`PreToolUse` while a destination hangs (ms)", "outage-hooks", "pre_p50_ms", "pre_p99_ms"),
    ("… and 100 KB `PostToolUse` (ms)", "outage-hooks", "post_p50_ms", "post_p99_ms"),
    ("Import, wall / CPU (s)", "import", "wall_s", "cpu_s"),
    ("Import, peak memory (MB)", "import", "peak_mb"),
    ("Store (MB)", "import", "store_mb"),
    ("Codex: import, wall / CPU (s)", "codex-import", "wall_s", "cpu_s"),
    ("Codex: import, peak memory (MB)", "codex-import", "peak_mb"),
    ("Codex: store (MB)", "codex-import", "store_mb"),
    ("Codex: totals are exact", "codex-import", "exact"),
    ("One big rollout: import, wall / CPU (s)", "big-rollout", "wall_s", "cpu_s"),
    ("One big rollout: peak memory (MB)", "big-rollout", "peak_mb"),
    ("Import with nothing new (ms)", "commands", "nothing_new_ms"),
    ("Usage report (ms)", "commands", "usage_ms"),
    ("Totals are exact", "commands", "exact"),
    ("Verify (s)", "commands", "verify_wall_s"),
    ("Verify, peak memory (MB)", "commands", "verify_peak_mb"),
    ("Search command, rare / common word (ms)", "server", "command_rare_ms", "command_common_ms"),
    ("… planted words found", "server", "command_found"),
    ("Indexed search over HTTP (ms)", "server", "http_rare_ms", "http_common_ms"),
    ("… planted words found", "server", "http_found"),
    ("Scan over HTTP (ms)", "server", "scan_rare_ms", "scan_common_ms"),
    ("… planted words found", "server", "scan_found"),
    ("Appended line to search hit (ms)", "server", "live_ms"),
    ("Idle server, CPU (%)", "server", "idle_cpu_percent"),
    ("Idle server, memory (MB)", "server", "idle_mb"),
    ("Receiving spans until queryable, wall / CPU (s)", "receive", "wall_s", "cpu_s"),
    ("… spans a second", "receive", "spans_per_s"),
    ("… peak memory / store (MB)", "receive", "peak_mb", "store_mb"),
    ("Backfill, without / with content (spans a second)", "backfill", "omit_rate", "redact_rate"),
    ("… peak memory (MB)", "backfill", "omit_peak_mb", "redact_peak_mb"),
    ("2 KB events: append (µs each)", "events", "append_us"),
    ("… verify, with bodies (µs each)", "events", "verify_us"),
    ("… stored (bytes each)", "events", "event_bytes"),
    ("Secret scan, built in / with an own pattern (MB/s)", "secrets", "built_in", "own_pattern"),
]

RATES = {"spans_per_s", "omit_rate", "redact_rate"}  # Of these, more is better.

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
    ("… than agentsview's scan", *_HTTP_SEARCH, "agentsview scan_common_ms", 5),
    ("Appended line to search hit, times faster", "server", "live_ms", "agentsview", 5),
    ("Idle recorder, times less memory", "server", "idle_mb", "agentsview", 2),
    ("Idle recorder, CPU (%)", "server", "idle_cpu_percent", None, 0.1),
    ("Receiving spans, times faster than Phoenix", "receive", "wall_s", "phoenix", 20),
    ("Verifying events, times faster than aileron", "events", "verify_us", "aileron", 3),
    ("Appending events, times as fast as witness-log", "events", "append_us", "witness-log", 1),
    ("Backfill (spans a second)", "backfill", "omit_rate", None, 10_000),
]

# Unlike a target, a check doesn't depend on the machine, and fails the run.
CHECKS = [
    ("Every hook is in the ledger, once", "hooks", "all_recorded", True),
    ("Every Codex hook is in the ledger, once", "codex-hooks", "all_recorded", True),
    ("Every hook during an import is in the ledger, once", "busy-hooks", "all_recorded", True),
    ("Every hook during a backlog is in the ledger, once", "backlog-hooks", "all_recorded", True),
    ("Every hook during a hang is in the ledger, once", "outage-hooks", "all_recorded", True),
    ("The received spans' totals equal the sender's", "receive", "exact", True),
    ("A backfill sends each span once, with the generator's totals", "backfill", "exact", True),
    ("Totals equal the generator's", "commands", "exact", True),
    ("Totals of the Codex history equal the generator's", "codex-import", "exact", True),
    ("Totals of the big rollout equal the generator's", "big-rollout", "exact", True),
    ("The command finds every planted word", "server", "command_missed", []),
    ("The API finds every planted word", "server", "http_missed", []),
    ("Every request body is in the ledger, once", "bodies", "all_recorded", True),
    ("The long session's calls are each counted once", "long-session", "exact", True),
    ("Each question gets its right answer", "questions", "wrong", []),
    ("The hub's totals equal the members'", "hub", "exact", True),
]


def row(label, *values, under=None, at_least=None):
    """A part that only provevi runs may return a table of its own, as `head` and `rows`."""
    target, met = "", ""
    if under:
        target, met = f"< {under:,}", max(values) < under
    elif at_least:
        target, met = f"≥ {at_least:g}", min(values) >= at_least
    return {"name": label, "values": list(map(float, values)), "target": target, "met": met}


def figure(results, part, subject, name):
    return results.get(part, {}).get(subject, {}).get(name)


def targets(results):
    for label, part, name, peer, limit in TARGETS:
        value = figure(results, part, OURS, name)
        sign, holds = ("≥", operator.ge) if peer or name in RATES else ("<", operator.lt)
        if peer:
            peer, _, their_name = peer.partition(" ")
            theirs = figure(results, part, peer, their_name or name)
            value = theirs / value if value and theirs else None
        if value is not None:
            met = holds(value, limit)
            yield {"name": label, "value": value, "target": f"{sign} {limit:,}", "met": met}


def checks(results):
    return {
        label: value == expected
        for label, part, name, expected in CHECKS
        if (value := figure(results, part, OURS, name)) is not None
    }


def markdown(run):
    results = run["results"]
    subjects = [name for name in run["subjects"] if any(name in part for part in results.values())]
    figures = [_row(results, subjects, *row) for row in ROWS]
    verdicts = [
        [t["name"], _show(t["value"]), t["target"], _show(t["met"])] for t in run["targets"]
    ]
    verdicts += [[label, "", "", _show(met)] for label, met in run["checks"].items()]
    tables = [
        (["", *subjects, "Best peer ÷ provevi"], [r for r in figures if any(r[1:])]),
        *(_own_table(part[OURS]) for part in results.values() if "rows" in part.get(OURS, ())),
        (["", *VERDICT], verdicts),
    ]
    return "\n\n".join([_conditions(run), *(_table(head, rows) for head, rows in tables if rows)])


def _own_table(found):
    return [found["head"], *VERDICT], [
        [each["name"], " / ".join(map(_show, each["values"])), each["target"], _show(each["met"])]
        for each in found["rows"]
    ]


def _row(results, subjects, label, part, *names):
    values = {who: [figure(results, part, who, name) for name in names] for who in subjects}
    cells = ["" if None in own else " / ".join(map(_show, own)) for own in values.values()]
    ours = values.pop(OURS, [None] * len(names))
    ratios = [
        f"{min(peers) / value:.1f}×"
        for name, value, *others in zip(names, ours, *values.values(), strict=True)
        if isinstance(value, float) and value and name not in RATES
        if (peers := [other for other in others if other is not None])
    ]
    return [label, *cells, " / ".join(ratios)]


def _conditions(run):
    parts = [
        "{date}; {cores} cores of {processor}; Python {python}; load {load:.1f} before the run.",
        "Seed {seed}.",
    ]
    for name, truth in run["truths"].items():
        mb, totals = sum(truth["bytes"].values()) / 1e6, truth["totals"]
        parts.append(
            f"History `{name}`: {mb:,.0f} MB; files {truth['files']:,}; "
            f"sessions {totals['sessions']:,}; model calls {totals['model_calls']:,}."
        )
    versions = ", ".join(f"{name} {version}" for name, version in run["versions"].items())
    return "\n".join([*parts, f"{versions}."]).format(**run, **run["machine"])


def _show(value):
    if isinstance(value, bool):
        return "yes" if value else "**no**"
    if isinstance(value, float):
        return f"{value:,.{0 if value >= 100 else 1 if value >= 5 else 2}f}"
    return value


def _table(head, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])
