"""Gather what a check of a store or a bundle finds, and say what that does and doesn't prove."""

from collections import deque
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import NamedTuple

from provevi.ledger.note import Checkpoint, InvalidNote, Verifier, claimed_checkpoint
from provevi.model.evidence import Anchoring, AnchorKind, ErasureEntry, Problem, Verification
from provevi.model.wording import count, mark_invisible

MOST_PROBLEMS = 1000
MOST_ERASURES = 1000
ERASURES_TOLD = 5


class Attestation(NamedTuple):
    """A checkpoint that something outside the store vouches for, as the caller has checked."""

    kind: AnchorKind
    note: str
    by: str  # For people: "the witness NAME".
    at_ms: int | None = None  # By when it existed, if the anchor says so.


class Verdict:
    def __init__(self, pinned: Verifier | None = None) -> None:
        self.pinned = pinned
        self.key: str | None = None
        self.entries = self.signed = self.erased = self.replaced = self.withheld = 0
        self._erasures: deque[ErasureEntry] = deque(maxlen=MOST_ERASURES)
        self._erasure_count = 0
        self.problems: list[Problem] = []
        self.unchecked: list[Problem] = []
        self.anchors: list[Anchoring] = []
        self.established: list[str] = []  # Sentences of the caller's own.
        self.not_established: list[str] = []

    def altered(self, what: str, seq: int | None = None) -> None:
        if len(self.problems) < MOST_PROBLEMS:
            self.problems.append(Problem(seq, what))

    def altered_before(self, place: int, faults: Iterable[tuple[str, int]]) -> None:
        """File these ahead of the problems from `place` on, as if they had been found first."""
        found = (Problem(seq, what) for what, seq in islice(faults, MOST_PROBLEMS))
        self.problems[place:place] = found
        del self.problems[MOST_PROBLEMS:]

    def cannot_check(self, what: str, seq: int | None = None) -> None:
        if len(self.unchecked) < MOST_PROBLEMS:
            self.unchecked.append(Problem(seq, what))

    def erasure(self, seq: int, at_ms: int, entries: int) -> None:
        self._erasures.append(ErasureEntry(seq, datetime.fromtimestamp(at_ms / 1000, UTC), entries))
        self._erasure_count += 1

    def pinned_log_beyond(self, origins: Iterable[str]) -> str | None:
        """A key names its log, and so shows that there was one. Say so if that is none of these."""
        if self.pinned is None or self.pinned.name in origins:
            return None
        return f"the key that you gave is of the log {mark_invisible(self.pinned.name)}"

    def open(self, note: str, key: Verifier, name: str) -> Checkpoint | None:
        """The logs of a store share a key pair, and each signs under its own origin."""
        try:
            origin = claimed_checkpoint(note).origin
            return Verifier(origin, (self.pinned or key).public_key).open(note)
        except InvalidNote as error:
            under = " with the key that you gave" if self.pinned else ""
            self.altered(f"{name} can't be trusted{under}: {error}")
            return None

    def anchored(self, attestation: Attestation, entries: int) -> None:
        """So many of the checked entries, from the first, are under the attested checkpoint."""
        kind, _, by, at_ms = attestation
        at = None if at_ms is None else datetime.fromtimestamp(at_ms / 1000, UTC)
        self.anchors.append(Anchoring(kind, by, entries, at))

    def conclude(self) -> Verification:
        ok = not (self.problems or self.unchecked)
        shown, left = self._sentences() if ok else ([], [])
        return Verification(
            ok=ok,
            verdict="altered" if self.problems else "intact" if ok else "unchecked",
            entries=self.entries,
            signed=self.signed,
            erased=self.erased,
            replaced=self.replaced,
            erasures=list(self._erasures),
            erasure_count=self._erasure_count,
            withheld=self.withheld,
            key=self.key,
            pinned=self.pinned is not None,
            anchors=self.anchors if ok else [],
            problems=self.problems,
            unchecked=self.unchecked,
            established=shown,
            not_established=left,
        )

    def _sentences(self) -> tuple[list[str], list[str]]:
        shown = [
            "It is consistent in itself: each body matches its header, and each chain is whole.",
            f"The log's key has signed {self.signed:,} of {_entries(self.entries)}.",
        ]
        left = []
        if self.pinned:
            shown.append("That key is the one that you gave.")
        else:
            left.append("Whose key it is: it came with the record. Pass --key to pin it.")
        shown += [_sentence(anchor, self.entries) for anchor in _telling(self.anchors)]
        if self.erased:
            shown.append(f"A signed erasure accounts for {_entries(self.erased)} without a body.")
            shown += self._latest_erasures()
        if self.replaced:
            left.append(
                f"What {_entries(self.replaced)} said at first: a cleaned copy is proved only "
                "from the time of its erasure."
            )
        if self.withheld:
            left.append(f"What {_entries(self.withheld)} said: the sender withheld that.")
        held = max((a.entries for a in self.anchors if a.kind != "timestamped"), default=0)
        if held < self.entries:
            part = f"the last {_entries(self.entries - held)}" if held else "it"
            left.append(
                f"That someone with the key didn't rewrite or shorten {part}. That takes a "
                "checkpoint from elsewhere (--against) or a witness."
            )
        left.append("That all was recorded, or that imported history was unedited before import.")
        return shown + self.established, [*dict.fromkeys(self.not_established), *left]

    def _latest_erasures(self) -> Iterator[str]:
        for each in list(self._erasures)[-ERASURES_TOLD:]:
            at = f"{each.at:%Y-%m-%d %H:%M:%S} UTC"
            yield f"Entry {each.seq:,} erased {_entries(each.entries)}, by its own clock at {at}."
        if (more := self._erasure_count - ERASURES_TOLD) > 0:
            yield f"{count(more, 'erasure')} came before those. --json lists more."


def _telling(anchors: list[Anchoring]) -> list[Anchoring]:
    """Of all that one anchor has vouched for, return what covers least and what covers most."""
    series: dict[tuple[str, str], dict[int, Anchoring]] = {}
    for each in sorted(anchors, key=lambda each: each.at.timestamp() if each.at else 0):
        series.setdefault((each.kind, each.by), {}).setdefault(each.entries, each)
    return [found[size] for found in series.values() for size in sorted({min(found), max(found)})]


def _sentence(anchor: Anchoring, total: int) -> str:
    part = "It" if anchor.entries >= total else f"Up to its first {_entries(anchor.entries)}, it"
    by_then = f" by {anchor.at:%Y-%m-%d %H:%M:%S} UTC" if anchor.at else ""
    return {
        "kept": f"{part} is consistent with {anchor.by}.",
        "witnessed": f"{part} was witnessed{by_then}: {anchor.by} cosigned it.",
        "timestamped": f"{part} existed{by_then}: {anchor.by} timestamped it.",
    }[anchor.kind]


def _entries(number: int) -> str:
    return count(number, "entry", "entries")
