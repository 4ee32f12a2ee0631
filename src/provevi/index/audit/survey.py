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
from provevi.index.selection import FOREVER_MS, Selection, SessionRow
from provevi.model.audit import Audit, ExpectedGap, Finding
from provevi.model.signs import Total
from provevi.model.views import Filters

NEAR_MS = 5000  # A loss this close to a session may have been of its first or last event.
NOT_RECORDING = "No recorder runs, so newer lines of session files may wait for `provevi import`."
_EARLIEST = datetime.min.replace(tzinfo=UTC)


def survey(index: Index, chosen: Selection, timeline: Timeline, filters: Filters) -> Audit:
    rows = [row for row in chosen.sessions.values() if _is_chosen(index, row, chosen)]
    problems = records.problems(index)
    strays = [*problems.get(0, ()), *records.losses(index)]
    if filters.agent or filters.project or filters.model or filters.session:
        strays = [note for note in strays if _may_concern(note, rows)]
    if timeline.downtimes(FOREVER_MS - 1, FOREVER_MS):
        strays.append(ExpectedGap(kind="not_recording", agent=None, what=NOT_RECORDING))
    findings: list[Finding] = []
    gaps: dict[tuple[str, str | None, str], ExpectedGap] = {}
    for note in (*strays, *_examine(index, rows, timeline, problems)):
        if isinstance(note, Finding):
            findings += [note] if _overlaps(note, chosen.since_ms, chosen.until_ms) else []
        elif (gap := gaps.setdefault((note.kind, note.agent, note.what), note)) is not note:
            gap.sessions += note.sessions if note.sessions != gap.sessions[-1:] else []
            gap.activities += note.activities
    findings.sort(key=lambda finding: finding.started_at or _EARLIEST)
    expected = sorted(gaps.values(), key=lambda gap: (gap.agent or "", gap.kind))
    return Audit(not findings, len(rows), findings, expected)


def _examine(
    index: Index, rows: Iterable[SessionRow], timeline: Timeline, problems: dict[int, list[Note]]
) -> Iterator[Note]:
    holes, delivered = telemetry.holes(index.db), health.last_recorded_ms(index.db)
    own_totals: dict[int, list[signs.Found[Total]]] = defaultdict(list)
    for found in signs.load(index.db, Total):
        own_totals[found.sign.since_ms].append(found)
    for row in rows:
        for note in problems.get(row.id, ()):
            if isinstance(note, Finding):
                yield replace(note, session=row.name, project=row.project)
            else:
                yield replace(note, sessions=[row.name])
        if not (adapter := registry.get(row.agent)):
            continue
        case = Case(index, row, adapter, timeline)
        if "hook" in adapter.reports:
            yield from hooks.check(case, (row.agent, "hook") in delivered)
            yield from hooks.check_ends(case)
        yield from telemetry.check(case, holes.get(row.id, []))
        yield from totals.check(case, own_totals)
        yield from records.check_files(case)
        yield from records.declared_gaps(case)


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
