"""Files that were changed or lack lines, records that can't be read, and events that were lost."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby

import msgspec

from provevi.index import claims, gaps, sessions, signs
from provevi.index.audit.case import Case, Note, has, tally
from provevi.index.index import Index
from provevi.index.nodes import Node
from provevi.index.selection import to_time
from provevi.ledger.header import recorded_ms
from provevi.model.audit import ExpectedGap, Finding, FindingKind
from provevi.model.facts import Gap
from provevi.model.records import Origin, Record
from provevi.model.signs import Lost
from provevi.model.wording import count

LOSS_PAUSE_MS = 10 * 60_000  # Losses that follow one another sooner are one finding.
BINARY = "A tool's output file was binary, so only its length and a keyed hash are kept."


def check_files(case: Case) -> Iterator[Note]:
    rewrites = [node for node in case.nodes if node.label == ("event", "file_rewritten")]
    if rewrites and case.adapter.promises.rewrites_files:
        what = "The agent wrote its file anew, as it does. Each version is in the ledger."
        yield case.gap("file_rewritten", what, len(rewrites))
        rewrites = []
    for path in dict.fromkeys(node.fact.summary for node in rewrites):
        yield case.finding(
            "file_rewritten",
            f"{path} was changed after it had been recorded. Both versions are in the ledger.",
            "Find out who changed it. `provevi log --raw --session` shows both.",
            [node for node in rewrites if node.fact.summary == path],
        )
    if {"file", "hook"} <= case.routes and case.is_settled:
        yield from _check_lines(case)


def _check_lines(case: Case) -> Iterator[Note]:
    """A file that has the end of a turn has all the calls that the model issued in it."""
    whole = {
        claim.fact.key
        for node in case.of("turn")
        if any(claim.route == "file" and claim.fact.status == "ok" for claim in node.claims)
        for claim in node.claims
    }
    missing = [
        node
        for node in case.of("tool_call")
        if node.status == "ok" and has(node, "hook") and not has(node, "file")
        if node.fact.turn in whole and not node.fact.parent and not node.fact.thread
    ]
    if missing:
        yield case.finding(
            "file_incomplete",
            f"Hooks saw {tally(missing)} that the session's file leaves out.",
            "Lines may have been removed before they were recorded. `provevi show` has the calls.",
            missing,
        )


def declared_gaps(case: Case) -> Iterator[Note]:
    """The routes that it came without, and what the others can't report."""
    for route, reports in case.adapter.reports.items():
        if route not in case.routes and route != "stream":  # That one only repeats the others.
            yield case.gap(f"no_{route}_route", f"Without the {route} route: {reports}.")
    alike: dict[object, list[Node]] = defaultdict(list)
    for node in case.nodes:
        if not (fact := node.fact).supporting:
            is_single = len(node.claims) == 1
            alike[(fact.kind, node.claims[0].route, fact.gaps) if is_single else node].append(node)
    found = Counter[Gap]()
    for same in alike.values():
        for each in gaps.of(same[0].fact, same[0].claims).items():
            found[Gap(*each)] += len(same)
    for gap, number in found.items():
        yield case.gap(gap.name, f"Not reported: {gap.text}.", number)


def problems(index: Index) -> dict[int, list[Note]]:
    """Return them by session, with 0 for none. One entry stands for a file's unknown lines."""
    rows = index.db.execute(
        """
        SELECT entry, unknown, what FROM problems WHERE NOT unknown OR entry IN (
            SELECT min(entry) FROM problems WHERE unknown GROUP BY coalesce(name, route) || what
        )
        """
    )
    told = {entry: (unknown, what) for entry, unknown, what in rows}
    found: dict[int, list[Note]] = defaultdict(list)
    merged: dict[object, Finding] = {}
    for entry in index.ledger.entries_at(told):
        try:
            record = Record.from_body(entry.body or b"")
        except msgspec.DecodeError:
            continue  # It was erased, or else `verify` names it.
        origin, (unknown, what) = record.origin, told[entry.id]
        session = _session_of(index, origin)
        if unknown:
            what = f"Kept, but not understood by this version: {what}."
            found[session].append(ExpectedGap(kind="unknown_record", agent=origin.agent, what=what))
        elif origin.full_bytes is not None and _is_digest(record):
            found[session].append(ExpectedGap(kind="binary", agent=origin.agent, what=BINARY))
        elif first := merged.get(key := (session, origin.name, origin.full_bytes is None)):
            first.entries.append(entry.id)
        else:
            merged[key] = _problem(origin, what, entry.id, recorded_ms(entry.header))
            found[session].append(merged[key])
    for finding in merged.values():
        if more := len(finding.entries) - 1:
            finding.what += f" So it is with {count(more, 'more record')}."
    return found


def losses(index: Index) -> Iterator[Finding]:
    found = sorted(signs.load(index.db, Lost), key=lambda each: each.sign.what)
    for what, same in groupby(found, lambda each: each.sign.what):
        bursts: list[list[signs.Found[Lost]]] = []
        for loss in same:
            if not bursts or loss.sign.at_ms - bursts[-1][-1].sign.at_ms > LOSS_PAUSE_MS:
                bursts.append([])
            bursts[-1].append(loss)
        for burst in bursts:
            times = f"At least {len(burst):,} times" if len(burst) > 1 else "At least once"
            yield Finding(
                kind="loss",
                what=f"{times}, {what}.",
                fix="`provevi doctor` tells whether the cause remains.",
                started_at=to_time(burst[0].sign.at_ms),
                ended_at=to_time(burst[-1].sign.at_ms),
                entries=[loss.entry for loss in burst],
            )


def _problem(origin: Origin, what: str, entry: int, at_ms: int) -> Finding:
    place = origin.name or f"A record of the {origin.route} route"
    place += f", line {origin.line}," if origin.line else ""
    kind: FindingKind = "record_unreadable" if origin.full_bytes is None else "record_cut"
    if kind == "record_cut":
        what, fix = f"{place} has {what}.", "Look for the rest on the session's other routes."
    else:
        what = f"{place} is kept, but can't be read: {what.rstrip('.')}."
        fix = "What it says is in no total or search. `provevi log --raw` shows its bytes."
    at = to_time(origin.received_ms or at_ms)
    return Finding(
        kind=kind,
        what=what,
        fix=fix,
        agent=origin.agent,
        started_at=at,
        ended_at=at,
        entries=[entry],
    )


def _is_digest(record: Record) -> bool:
    """What was cut for its size is still megabytes long."""
    return record.origin.route == "file" and record.origin.line is None and len(record.data) < 100


def _session_of(index: Index, origin: Origin) -> int:
    if not origin.session:
        return 0
    state = sessions.Sessions(index.db).whole(origin.agent, origin.session)[1]
    return claims.identify(origin.agent, state.name) if state.visible else 0
