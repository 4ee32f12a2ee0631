"""Run every check over the chosen sessions, one session in memory at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from msgspec.structs import replace

from provevi.agents import registry
from provevi.index import health, signs
from provevi.index.audit import hooks, records, telemetry, totals
from provevi.index.audit.case import Case, Note
from provevi.index.audit.timeline import Timeline
from provevi.index.index import Index
from provevi.index.memory.findings import Findings
from provevi.index.selection import FOREVER_MS, Selection, SessionRow
from provevi.model.audit import Audit, ExpectedGap, Finding
from provevi.model.signs import Total
from provevi.model.views import Filters

NEAR_MS = 5000  # A loss this close to a session may have been of its first or last event.
NOT_RECORDING = "No recorder runs, so newer lines of session files may wait for `provevi import`."
_EARLIEST = datetime.min.replace(tzinfo=UTC)


def survey(
    index: Index, chosen: Selection, timeline: Timeline, filters: Filters, memory: Findings
) -> Audit:
    rows = [row for row in chosen.sessions.values() if _is_chosen(index, row, chosen)]
    problems = records.problems(index)
    strays = [*problems.get(0, ()), *records.losses(index)]
    if filters.agent or filters.project or filters.model or filters.session:
        strays = [note for note in strays if _may_concern(note, rows)]
    if timeline.downtimes(FOREVER_MS - 1, FOREVER_MS):
        strays.append(ExpectedGap(kind="not_recording", agent=None, what=NOT_RECORDING))
    findings: list[Finding] = []
    gaps: dict[tuple[str, str | None, str], ExpectedGap] = {}
    for note in (*strays, *_examine(index, rows, timeline, problems, memory)):
        if isinstance(note, Finding):
            findings += [note] if _overlaps(note, chosen.since_ms, chosen.until_ms) else []
        elif gap := gaps.get(key := (note.kind, note.agent, note.what)):
            gap.sessions += note.sessions if note.sessions != gap.sessions[-1:] else []
            gap.activities += note.activities
        else:
            gaps[key] = replace(note, sessions=[*note.sessions])
    findings.sort(key=lambda finding: finding.started_at or _EARLIEST)
    expected = sorted(gaps.values(), key=lambda gap: (gap.agent or "", gap.kind))
    return Audit(not findings, len(rows), findings, expected)


def _examine(
    index: Index,
    rows: Iterable[SessionRow],
    timeline: Timeline,
    problems: dict[int, list[Note]],
    memory: Findings,
) -> Iterator[Note]:
    db = index.db
    holes = telemetry.holes(db)
    hooked = {agent for agent, route in health.last_recorded_ms(db) if route == "hook"}
    own_totals: dict[int, list[signs.Found[Total]]] = defaultdict(list)
    # Each session's totals, with those that count from the same time.
    compared: dict[int, list[object]] = defaultdict(list)
    for found in signs.load(db, Total):
        own_totals[found.sign.since_ms].append(found)
        compared[found.session].append(own_totals[found.sign.since_ms])
    revised = dict(db.execute("SELECT id, revised FROM sessions"))
    known = memory.under((index.seen.build, timeline, hooked))

    def check(case: Case) -> Iterator[Note]:
        if "hook" in case.adapter.reports:
            yield from hooks.check(case, case.row.agent in hooked)
            yield from hooks.check_ends(case)
        yield from telemetry.check(case, holes.get(case.row.id, []))
        yield from totals.check(case, own_totals)
        yield from records.check_files(case)
        yield from records.declared_gaps(case)

    for row in rows:
        for note in problems.get(row.id, ()):
            if isinstance(note, Finding):
                yield replace(note, session=row.name, project=row.project)
            else:
                yield replace(note, sessions=[row.name])
        if not (adapter := registry.get(row.agent)):
            continue
        case = Case(index, row, adapter, timeline)
        others = holes.get(row.id), compared.get(row.id)
        terms = revised[row.id], others, case.is_live, case.is_settled
        if not (kept := known.get(row.id)) or kept[0] != terms:
            kept = known[row.id] = terms, list(check(case))
        yield from kept[1]


def _is_chosen(index: Index, row: SessionRow, chosen: Selection) -> bool:
    if row.last_ms < chosen.since_ms or row.started_ms >= chosen.until_ms:
        return False
    used = "SELECT 1 FROM rollups WHERE session = ? AND model = ? LIMIT 1"
    return not chosen.model or bool(index.db.execute(used, (row.id, chosen.model)).get)


def _may_concern(stray: Note, rows: list[SessionRow]) -> bool:
    return isinstance(stray, Finding) and any(
        stray.agent in (None, row.agent)
        and _overlaps(stray, row.started_ms - NEAR_MS, row.last_ms + NEAR_MS)
        for row in rows
    )


def _overlaps(finding: Finding, since_ms: int, until_ms: int) -> bool:
    first, last = (
        at.timestamp() * 1000 if at else 0 for at in (finding.started_at, finding.ended_at)
    )
    return first < until_ms and last >= since_ms
