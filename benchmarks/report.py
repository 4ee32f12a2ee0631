"""Results as Markdown: the figures at each size, then the targets and the checks."""

from benchmarks import targets
from benchmarks.subjects import SUBJECTS
from benchmarks.targets import OURS, RATES, figure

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


def row(label, *values, under=None, at_least=None):
    """A part that only provevi runs may return a table of its own, as `head` and `rows`."""
    target, met = "", ""
    if under:
        target, met = f"< {under:,}", max(values) < under
    elif at_least:
        target, met = f"≥ {at_least:g}", min(values) >= at_least
    return {"name": label, "values": list(map(float, values)), "target": target, "met": met}


def markdown(run):
    sizes, main = run["results"], run["main"]
    tables = [table for mb in sorted(sizes, key=float) for table in _figures(mb, sizes[mb])]
    tables.append(([f"At {_size(main)}", OURS, "Peer", *VERDICT], [*targets.verdicts(sizes[main])]))
    if (largest := max(sizes, key=float)) != main:
        head = ["Scaling", _size(main), _size(largest), "Times", *VERDICT[1:]]
        times = float(largest) / float(main)
        tables.append((head, [*targets.scaling(sizes[main], sizes[largest], times)]))
    tables.append((["Check", "Met"], targets.checks(sizes).items()))
    return "\n\n".join([_conditions(run), *(_table(head, rows) for head, rows in tables if rows)])


def _size(mb):
    return f"{float(mb):,g} MB"


def _figures(mb, results):
    subjects = [name for name in SUBJECTS if any(name in part for part in results.values())]
    rows = [_row(results, subjects, *row) for row in ROWS]
    yield [_size(mb), *subjects, "Best peer ÷ provevi"], [row for row in rows if any(row[1:])]
    for name, part in results.items():
        if "rows" in (found := part.get(OURS, {})):
            yield [f"`{name}`. {found['head']}", *VERDICT], [*map(_own_row, found["rows"])]


def _own_row(found):
    return found["name"], " / ".join(map(_show, found["values"])), found["target"], found["met"]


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
    machine = (
        "{date}; {cores} cores of {processor}; Python {python}; load {load:.1f} before the run."
    )
    lines = [machine.format(**run["machine"])]
    lines.append(f"Seed {run['options']['seed']}. The measuring took {run['minutes']:.0f} minutes.")
    if (done := sum(map(len, run["results"].values()))) < run["steps"]:
        lines.append(f"**Unfinished: {done} of {run['steps']} steps.**")
    for name, truth in run["truths"].items():
        mb, totals = sum(truth["bytes"].values()) / 1e6, truth["totals"]
        lines.append(
            f"History `{name}`: {mb:,.0f} MB; files {truth['files']:,}; "
            f"sessions {totals['sessions']:,}; model calls {totals['model_calls']:,}."
        )
    versions = ", ".join(f"{name} {version}" for name, version in run["versions"].items())
    return "\n".join([*lines, f"{versions}."])


def _show(value):
    if isinstance(value, bool):
        return "yes" if value else "**no**"
    if isinstance(value, float):
        return f"{value:,.{0 if value >= 100 else 1 if value >= 5 else 2}f}"
    return value


def _table(head, rows):
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(map(_show, line))} |" for line in lines)
