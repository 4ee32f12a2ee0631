"""A report's sums, kept from one question to the next, so that only what has changed is added.

Like tallies are added up, and taken off again, as integers. What counts is still for `Sum` to say.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from operator import add, sub
from typing import NamedTuple

from msgspec.structs import astuple, replace

from provevi.index.schema import USAGE
from provevi.index.selection import Selection
from provevi.index.totals import Sum, Tally
from provevi.index.usage import Cell, Groups, ToolTally
from provevi.model.facts import Usage

DOLLAR = 2.0**80  # In such units a cost is whole, and so leaves no trace when it is taken off.
TOKENS = 5  # The classes that a report shows.


class Share(NamedTuple):
    """One store's."""

    chosen: Selection
    tallies: dict[int, list[Tally]]  # By session. One that has changed has another list.
    tools: Sequence[ToolTally] = ()


class _Heap:
    """The tallies of one cell."""

    def __init__(self) -> None:
        self.sessions: set[tuple[str | None, int]] = set()
        self.alike: dict[Hashable, tuple[Tally, list[int]]] = {}  # An example, and the figures.
        self.condensed: list[Tally] = []
        self.sum = Sum()

    def change(self, member: str, tally: Tally, *, adds: bool) -> None:
        """All of a session's tallies come and go together."""
        session, _, counts, model, usage, cost, _ = tally
        tokens = astuple(usage)[:TOKENS] if usage else ()
        figures = [1, int((cost or 0) * DOLLAR), *counts, *[count or 0 for count in tokens]]
        mode = usage and (usage.fast, usage.summed, *[count is None for count in tokens])
        likeness = model, cost is None, not tally.calls, mode
        if held := self.alike.get(likeness):
            figures = list(map(add if adds else sub, held[1], figures))
        self.alike[likeness] = tally, figures
        if not figures[0]:
            del self.alike[likeness]
        (self.sessions.add if adds else self.sessions.discard)((member, session))

    def settle(self) -> None:
        found = [tally for each in self.alike.values() for tally in _condensed(*each)]
        self.condensed, self.sum = sorted(found, key=lambda tally: tally.cost or 0), Sum()
        self.sum.add_all(self.condensed)
        self.sum.sessions = self.sessions


class Running:
    """For one grouping and one model, and for one thread at a time."""

    def __init__(self) -> None:
        self._shares: Mapping[str, Share] = {}
        self._heaps: dict[Cell, _Heap] = {}

    def fill(self, groups: Groups, shares: Mapping[str, Share]) -> None:
        """`groups` is of use until the next call."""
        touched, nothing = set[Cell](), Share(Selection({}), {})
        for member in self._shares.keys() | shares.keys():
            old, new = self._shares.get(member, nothing), shares.get(member, nothing)
            for share, other, adds in ((old, new, False), (new, old, True)):
                cell_of, model = groups.cells(share.chosen.sessions, member), share.chosen.model
                for tally in _beyond(share, other):
                    if not model or tally.model == model:
                        if (cell := cell_of(tally)) not in self._heaps:
                            self._heaps[cell] = _Heap()
                        self._heaps[cell].change(member, tally, adds=adds)
                        touched.add(cell)
            groups.add_tools(new.tools)
        self._shares = shares
        for cell in touched:
            self._heaps[cell].settle()
            if not self._heaps[cell].alike:
                del self._heaps[cell]
        # Costs are added in an order that doesn't depend on what was asked before.
        for cell, heap in sorted(self._heaps.items(), key=lambda each: each[1].sum.cost or 0):
            groups.put(cell, heap.condensed, heap.sum)


def _beyond(share: Share, other: Share) -> Iterable[Tally]:
    """Return the tallies of the sessions that the other lacks, or has otherwise."""
    theirs, rows, their_rows = other.tallies.get, share.chosen.sessions, other.chosen.sessions
    return [
        tally
        for session, own in share.tallies.items()
        if own is not theirs(session)
        and (own != theirs(session) or rows[session][:4] != their_rows[session][:4])
        for tally in own
    ]


def _condensed(example: Tally, figures: list[int]) -> list[Tally]:
    """Return tallies that sum as all those like the example do."""
    (number, cost, *rest), usage = figures, example.usage
    counts, tokens = rest[: len(example.counts)], rest[len(example.counts) :]
    dollars = None if example.cost is None else cost / DOLLAR
    whole = example._replace(counts=tuple(counts), cost=dollars)
    if not usage:
        return [whole]
    known = {
        name: count
        for name, count in zip(USAGE, tokens, strict=False)
        if getattr(usage, name) is not None
    }
    whole = whole._replace(usage=replace(usage, **known))
    # Each sum of unknown calls counts as one that is unpriced.
    empty = Tally(example.session, None, model=example.model, usage=Usage(summed=True))
    return [whole, *[empty] * (number - 1 if usage.summed else 0)]
