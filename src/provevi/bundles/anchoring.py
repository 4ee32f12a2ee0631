"""Compare a bundle with its own anchors, and with the checkpoints that the verifier brings."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from provevi.anchors import folder, trust
from provevi.anchors.receipts import Receipt
from provevi.anchors.trust import Trust
from provevi.bundles.walking import Stop, Walk
from provevi.errors import ProveviError
from provevi.ledger.note import Checkpoint, Verifier, claimed_checkpoint
from provevi.ledger.verdict import Attestation, Verdict
from provevi.model.wording import count, mark_invisible

ASK_AGAIN = "Ask the sender for a bundle made with `--against` and that checkpoint"


class Outside(NamedTuple):
    kept: Sequence[Attestation] = ()  # Each must be checked.
    folders: Sequence[Path] = ()
    trust: Trust = Trust()
    sighted: Sequence[Attestation] = ()  # In the folders. One of each folder must be checked.

    def read(self, verdict: Verdict, key: Verifier) -> "Outside":
        found: list[Attestation] = []
        for path in self.folders:
            try:
                seen = folder.read(path, key, folder.title(path))
                found += [Attestation("kept", each.note or "", each.by) for each in seen]
            except (ProveviError, OSError) as error:
                verdict.cannot_check(f"{folder.title(path)} can't be read: {error}")
        return self._replace(sighted=found)


def judge(
    verdict: Verdict, walk: Walk, key: Verifier, receipts: list[Receipt], outside: Outside
) -> None:
    def stop_at(note: str, name: str) -> Stop | None:
        checkpoint = verdict.open(note, key, name)
        stop = checkpoint and walk.stops.get(checkpoint[:2])
        if checkpoint and stop and stop.root != checkpoint.root:
            verdict.altered(f"the bundle's log doesn't match {name}: forked or edited")
            return None
        return stop

    for receipt in receipts:
        if claimed_checkpoint(receipt.note)[:2] not in walk.stops:
            verdict.altered("an anchor in the bundle is of no checkpoint that its entries lead to")
    held = [each for each in receipts if _covers(stop_at(each.note, "an anchor's checkpoint"))]
    found = []
    for each in (*outside.kept, *outside.sighted):
        faults = len(verdict.problems)
        if _covers(stop := stop_at(each.note, each.by)):
            found.append(each)
            held.append(trust.receipt_in(each.note))
        elif each in outside.kept and len(verdict.problems) == faults:
            _explain(verdict, walk, each, stop)
    for by in map(folder.title, outside.folders):
        if matched := [claimed_checkpoint(each.note) for each in found if each.by == by]:
            seen = {claimed_checkpoint(each.note) for each in outside.sighted if each.by == by}
            others = sorted(each for each in seen if each[:2] not in walk.stops)
            _weigh_others(verdict, walk, by, matched, others)
        else:
            verdict.cannot_check(
                f"no checkpoint in {by} is one that the bundle proves. {ASK_AGAIN}"
            )
    _credit(verdict, walk, [*found, *trust.attest(held, outside.trust, verdict)])
    if any(witness.url for witness in outside.trust.witnesses):
        verdict.not_established.append(
            "What a witness has seen since: a bundle is checked offline."
        )


def _weigh_others(
    verdict: Verdict, walk: Walk, by: str, matched: list[Checkpoint], others: list[Checkpoint]
) -> None:
    """A folder's `others` are those that the bundle has no proof for. Each may be of a fork."""
    numbers = {log.origin: number for number, log in enumerate(walk.logs)}
    sizes = {log.origin: log.size for log in walk.logs}

    def place(each: Checkpoint) -> tuple[int, int]:
        return numbers.get(each.origin, len(numbers)), each.size

    furthest = max(matched, key=place)
    covered = walk.stops[furthest[:2]].entries
    beyond = [each for each in others if each.size > sizes.get(each.origin, 0)]
    if later := beyond or [each for each in others if place(each) > place(furthest)]:
        origin, size, _ = max(later, key=place)
        fact = (
            f"{by} has seen {count(size, 'entry', 'entries')} in the log {mark_invisible(origin)}"
        )
        fact += (
            f", but the bundle's log has {sizes.get(origin, 0):,}: the bundle is older, or is from "
            "a store that was rolled back"
            if beyond
            else ", and the bundle has no proof that it continues those"
        )
        if covered < verdict.entries:
            verdict.cannot_check(f"{fact}. {ASK_AGAIN}")
        elif beyond:
            verdict.not_established.append(f"That it is of the latest record: {fact}.")
    if unproved := len(others) - len(beyond):
        verdict.not_established.append(
            f"That its log continues {count(unproved, 'other checkpoint')} in {by}, so a fork "
            "that was built upon wouldn't show. That takes a bundle made with `--against`."
        )


def _covers(stop: Stop | None) -> bool:
    return bool(stop and stop.has_records)


def _explain(verdict: Verdict, walk: Walk, kept: Attestation, stop: Stop | None) -> None:
    origin, size, _ = claimed_checkpoint(kept.note)
    if stop:
        verdict.established.append(f"Its log continues {kept.by}, which is older than its entries.")
    elif any(log.origin == origin and size < log.size for log in walk.logs):
        verdict.cannot_check(f"it has no proof that its log continues {kept.by}. {ASK_AGAIN}")
    else:
        verdict.cannot_check(
            f"{kept.by} has entries that the bundle's log lacks: the bundle is older, or is from "
            f"a store that was rolled back. {ASK_AGAIN}"
        )


def _credit(verdict: Verdict, walk: Walk, attestations: list[Attestation]) -> None:
    """Each anchor is named once: for the most entries that it covers, at the earliest time."""

    def entries(each: Attestation) -> int:
        return walk.stops[claimed_checkpoint(each.note)[:2]].entries

    ranked = sorted(attestations, key=lambda each: (entries(each), -(each.at_ms or 0)))
    for each in {(each.kind, each.by): each for each in ranked}.values():
        verdict.anchored(each, entries(each))
