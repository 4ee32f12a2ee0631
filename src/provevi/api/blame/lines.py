"""Decide which calls wrote some lines of one file."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from provevi.agents.shell_syntax import unescaped
from provevi.api.blame.before import Before
from provevi.api.blame.sources import Change, Sources
from provevi.api.blame.standing import Removals, standing
from provevi.index.blame import fit
from provevi.index.blame.calls import Call, Calls
from provevi.index.blame.fit import Fit, Text
from provevi.index.selection import FOREVER_MS
from provevi.model.blame import LIKELY, POSSIBLE
from provevi.model.edits import Edit, Rewrite

NEIGHBOURS = 3  # On each side of a line, to find its edit by if the line itself says little.
FEW = 10  # For so few lines, it pays to rule edits out before placing them.


class Credit(NamedTuple):
    call: Call
    confidence: int
    why: str
    file: str = ""
    line: int | None = None  # From 0.
    text: str = ""
    is_commit: bool = False


class Attribution:
    def __init__(
        self, calls: Calls, names: list[str], lines: list[str], until_ms: int = FOREVER_MS
    ) -> None:
        self._path, self._file = names[0], Text(lines)
        self._before, self._is_on_disk = Before(calls, names[0]), until_ms == FOREVER_MS
        self.sources = Sources(calls, names, until_ms)
        self.changes = self.sources.own()

    def credits(self, asked: Collection[int]) -> list[Credit]:
        """Other files are looked at only for lines that this one's own changes don't explain."""
        offers = self._offers(self.changes, asked)
        sure = {line for line in offers for _, each in offers[line] if each.confidence >= LIKELY}
        left = [line for line in asked if line not in sure]
        if left or not self.changes:
            near = {line + step for line in left for step in range(-NEIGHBOURS, NEIGHBOURS + 1)}
            keys = self._file.keys
            probes = (
                keys[line] for line in (near if len(left) < 3 else left) if 0 <= line < len(keys)
            )
            telling = (key for key in probes if fit.weight(key) >= fit.TELLING)
            if self.sources.add_foreign(telling):
                self.changes = self.sources.changes()
                offers |= self._offers(self.changes, set(left))
        return [credit for line in sorted(offers) for credit in self._ranked(offers[line])]

    def _offers(
        self, changes: list[Change], asked: Collection[int]
    ) -> dict[int, list[tuple[Change, Fit]]]:
        """Return the changes that fit each line, oldest first."""
        offers: dict[int, list[tuple[Change, Fit]]] = {}
        present: dict[str, dict[int, Call]] = {}  # Who put each line in a file, while it stays.
        removals = Removals(changes)
        for change in changes:
            call, action = change.call, change.action
            fits = self._fitting(change, asked)
            replaces_all = isinstance(action, Edit) and (action.old is None or action.new is None)
            before = present.setdefault(change.path, {})
            if not (fits or (replaces_all and before)) or not (made := standing(change)):
                continue
            if not self.sources.is_related(change):
                continue
            if replaces_all:
                present[change.path] = {each.line: before.get(each.line, call) for each in fits}
                fits = list(self._not_carried_over(change, fits, before))
            elif doubt := removals.doubt(change):
                fits = [each._replace(confidence=POSSIBLE, why=doubt) for each in fits]
            else:
                fits = self._unless_there_before(change, fits)
            remarks = list(filter(None, (change.source.why, made[1])))
            for each in fits:
                if each.confidence >= LIKELY:
                    present[change.path].setdefault(each.line, call)
                confidence = min(each.confidence, made[0], change.source.ceiling)
                offer = each
                if remarks or confidence != each.confidence:
                    offer = each._replace(
                        confidence=confidence, why=". ".join([each.why, *remarks])
                    )
                offers.setdefault(each.line, []).append((change, offer))
        return offers

    def _fitting(self, change: Change, asked: Collection[int]) -> list[Fit]:
        action, source = change.action, change.source
        if isinstance(action, Rewrite):
            forms = {action.command, unescaped(action.command)}
            found = {each for form in forms for each in fit.of_command(form, self._file, asked)}
            return [each for each in found if each.heft >= source.least_heft]
        if len(asked) <= FEW and not fit.may_fit(action, (self._file.keys[at] for at in asked)):
            return []
        fits = list(fit.of_edit(action, self._file, asked))
        return [
            each if each.heft >= source.least_heft else each._replace(confidence=POSSIBLE)
            for each in fits
            if each.heft >= source.least_heft
            or (source.takes_short_edits and each.confidence >= LIKELY)
        ]

    def _not_carried_over(
        self, change: Change, fits: list[Fit], writers: dict[int, Call]
    ) -> Iterator[Fit]:
        """To write a whole file isn't to write the lines that it already had."""
        had = self._before.lines(change) if fits else set()
        for each in fits:
            writer = writers.get(each.line)
            if (writer and writer.session == change.call.session) or had & {
                each.text.strip(),
                self._file.keys[each.line],
            }:
                continue
            again = "It wrote the whole file, which may have had this already"
            yield each._replace(confidence=POSSIBLE, why=again) if writer else each

    def _unless_there_before(self, change: Change, fits: list[Fit]) -> list[Fit]:
        """If its own copy was changed since, an edit fits the text that it was copied from."""
        stretches = {each.stretch for each in fits if each.confidence >= LIKELY}
        if not stretches or not self._is_on_disk:  # A commit tells which lines are new.
            return fits
        had, keys = self._before.version(change), self._file.keys
        old = {each for each in stretches if had.has(keys[each.start : each.stop])}
        why = "It wrote such text, but an earlier commit has this already"
        return [
            each._replace(confidence=POSSIBLE, why=why) if each.stretch in old else each
            for each in fits
        ]

    def _ranked(self, offers: list[tuple[Change, Fit]]) -> Iterator[Credit]:
        """The last call that fits well wrote it. Any other that may have is named after it."""
        ranked = offers[::-1]
        if len(ranked) > 1:
            ranked.sort(key=lambda each: (each[1].confidence < LIKELY, each[0].source.is_foreign))
        (change, best), seen = ranked[0], {ranked[0][0].call}
        rivals = []
        for other, each in ranked[1:]:
            is_later = other.call.node.order() > change.call.node.order()
            counts = is_later or best.confidence < LIKELY or each.confidence >= LIKELY
            overwritten = each.partial and not best.partial and not is_later
            if counts and not overwritten and other.call not in seen:
                seen.add(other.call)
                rivals.append((other.call, each))
        if rivals and any(each.confidence >= LIKELY for _, each in rivals):
            why = f"{best.why}. An earlier call fits too"
            best = best._replace(confidence=min(best.confidence, LIKELY), why=why)
        yield Credit(change.call, best.confidence, best.why, self._path, best.line, best.text)
        for call, each in rivals:
            why = f"{each.why}. Another call fits as well or better"
            yield Credit(call, POSSIBLE, why, self._path, each.line, each.text)
