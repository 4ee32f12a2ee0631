"""Decide which calls wrote some lines of one file."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from provevi.agents import edits
from provevi.agents.shell_syntax import unescaped
from provevi.api.blame import git
from provevi.api.blame.sources import Change, Sources
from provevi.index import files
from provevi.index.blame import fit
from provevi.index.blame.calls import Call, Calls
from provevi.index.blame.fit import Fit, Text
from provevi.index.selection import FOREVER_MS
from provevi.model import paths
from provevi.model.blame import CERTAIN, LIKELY, POSSIBLE
from provevi.model.edits import Edit, Rewrite

NEIGHBOURS = 3  # On each side of a line, to find its edit by if the line itself says little.


class Credit(NamedTuple):
    call: Call
    confidence: int
    why: str
    file: str = ""
    line: int | None = None  # From 0.
    text: str = ""
    is_commit: bool = False


def lines_in(path: str, data: bytes) -> list[str]:
    """A binary file has none. A notebook keeps each line of a cell as a string of JSON."""
    lines = [] if b"\0" in data else fit.lines_of(data.decode("utf-8-sig", "replace"))
    for at, line in enumerate(lines if path.endswith(".ipynb") else ()):
        with suppress(msgspec.DecodeError):
            lines[at] = msgspec.json.decode(line.rstrip(","), type=str)
    return lines


def standing(change: Change) -> tuple[int, str] | None:
    """Return how sure it is that a change was made, or None if it wasn't."""
    call, action = change.call, change.action
    by_tool = action.via == "tool" if isinstance(action, Edit) else not action.command
    status = call.node.status
    if status == "denied" or (by_tool and status in ("error", "interrupted")):
        return None
    if isinstance(action, Edit) and edits.failed_inside(call.agent, lambda: call.output):
        return None
    if status == "unfinished":
        if by_tool and call.would_show_success:
            return None
        return POSSIBLE, "How the call ended isn't recorded"
    if by_tool:
        return CERTAIN, ""
    name = action.path.rpartition("/")[2]
    if any(f"{name}: {why}" in call.output for why in ("Permission", "No such", "Read-only")):
        return None
    if status != "ok":
        return POSSIBLE, "The command failed, perhaps before it wrote"
    return LIKELY, "That is read from its command" if isinstance(action, Edit) else ""


class Attribution:
    def __init__(
        self, calls: Calls, names: list[str], lines: list[str], until_ms: int = FOREVER_MS
    ) -> None:
        self._calls, self._path, self._file = calls, names[0], Text(lines)
        self.sources = Sources(calls, names, until_ms)
        self._fits: dict[tuple[int, Edit | Rewrite], list[Fit]] = {}
        self.changes = self.sources.own()

    def credits(self, asked: Collection[int]) -> list[Credit]:
        """Other files are looked at only for lines that this one's own changes don't explain."""
        offers = self._offers(self.changes, asked)
        left = [
            line
            for line in asked
            if all(each.confidence < LIKELY for _, each in offers.get(line, ()))
        ]
        if left or not self.changes:
            near = {line + step for line in left for step in range(-NEIGHBOURS, NEIGHBOURS + 1)}
            keys = self._file.keys
            probes = (
                keys[line] for line in (near if len(left) < 3 else left) if 0 <= line < len(keys)
            )
            self.changes = self.sources.with_foreign(
                key for key in probes if fit.weight(key) >= fit.TELLING
            )
            offers |= self._offers(self.changes, set(left))
        return [credit for line in asked for credit in self._ranked(offers.get(line, []))]

    def _offers(
        self, changes: list[Change], asked: Collection[int]
    ) -> dict[int, list[tuple[Change, Fit]]]:
        """Return the changes that fit each line, oldest first."""
        offers: dict[int, list[tuple[Change, Fit]]] = {}
        present: dict[str, dict[int, Call]] = {}  # Who put each line in a file, while it stays.
        for change in changes:
            call, action = change.call, change.action
            fits = [each for each in self._fitting(change, asked) if each.line in asked]
            replaces_all = isinstance(action, Edit) and (action.old is None or action.new is None)
            before = present.setdefault(change.path, {})
            if not (fits or (replaces_all and before)) or not (made := standing(change)):
                continue
            if not self.sources.is_related(change):
                continue
            if replaces_all:
                present[change.path] = {each.line: before.get(each.line, call) for each in fits}
                fits = list(self._not_carried_over(change, fits, before))
            for each in fits:
                if each.confidence >= LIKELY:
                    present[change.path].setdefault(each.line, call)
                confidence = min(each.confidence, made[0], change.source.ceiling)
                why = ". ".join(filter(None, (each.why, change.source.why, made[1])))
                offer = each._replace(confidence=confidence, why=why)
                offers.setdefault(each.line, []).append((change, offer))
        return offers

    def _fitting(self, change: Change, asked: Collection[int]) -> list[Fit]:
        action, source = change.action, change.source
        if isinstance(action, Rewrite):
            forms = {action.command, unescaped(action.command)}
            fits = {each for form in forms for each in fit.of_command(form, self._file, asked)}
            return [each for each in fits if each.heft >= source.least_heft]
        if (key := (change.call.node.id, action)) not in self._fits:
            self._fits[key] = _unless_moved(change, list(fit.of_edit(action, self._file)))
        return [
            each if each.heft >= source.least_heft else each._replace(confidence=POSSIBLE)
            for each in self._fits[key]
            if each.heft >= source.least_heft
            or (source.takes_short_edits and each.confidence >= LIKELY)
        ]

    def _not_carried_over(
        self, change: Change, fits: list[Fit], writers: dict[int, Call]
    ) -> Iterator[Fit]:
        """To write a whole file isn't to write the lines that it already had."""
        had = self._lines_before(change) if fits else set()
        for each in fits:
            writer = writers.get(each.line)
            if (writer and writer.session == change.call.session) or had & {
                each.text.strip(),
                self._file.keys[each.line],
            }:
                continue
            again = "It wrote the whole file, which may have had this already"
            yield each._replace(confidence=POSSIBLE, why=again) if writer else each

    def _lines_before(self, change: Change) -> set[str]:
        """Return those of the last commit, and those that the session last read."""
        call, had = change.call, []
        if root := git.root_of(self._path):
            inside = self._path.removeprefix(f"{root}/")
            had = lines_in(inside, git.content_before(root, inside, call.node.at_ms))
        reads = [
            (touch.at_ms, touch.activity)
            for touch in files.named(self._calls.db, [change.path])
            if touch.session == call.session and touch.at_ms < call.node.at_ms and not touch.status
            if paths.joined(touch.project, touch.path) == change.path and not touch.changed
        ]
        for read in self._calls.get([max(reads)[1]] if reads else []):
            had += fit.lines_of(re.sub(r"(?m)^ *\d+[\t→|:]", "", read.output))
        return {line.strip() for line in had}

    def _ranked(self, offers: list[tuple[Change, Fit]]) -> Iterator[Credit]:
        """The last call that fits well wrote it. Any other that may have is named after it."""
        if not offers:
            return
        ranked = offers[::-1]
        ranked.sort(key=lambda offer: (offer[1].confidence < LIKELY, offer[0].source.is_foreign))
        (change, best), seen = ranked[0], {ranked[0][0].call}
        rivals = []
        for other, each in ranked[1:]:
            is_later = other.call.node.order() > change.call.node.order()
            counts = is_later or best.confidence < LIKELY or each.confidence >= LIKELY
            overwritten = each.partial and not best.partial and not is_later
            if counts and not overwritten and other.call not in seen:
                seen.add(other.call)
                rivals.append((other.call, each))
        if any(each.confidence >= LIKELY for _, each in rivals):
            why = f"{best.why}. An earlier call fits too"
            best = best._replace(confidence=min(best.confidence, LIKELY), why=why)
        yield Credit(change.call, best.confidence, best.why, self._path, best.line, best.text)
        for call, each in rivals:
            why = f"{each.why}. Another call fits as well or better"
            yield Credit(call, POSSIBLE, why, self._path, each.line, each.text)


def _unless_moved(change: Change, fits: list[Fit]) -> list[Fit]:
    """A call that takes lines out in one place and puts them in at another didn't write them."""
    others = [each for each in change.call.actions if isinstance(each, Edit) and each.old]
    telling = {each.text.strip() for each in fits if fit.weight(each.text) >= fit.TELLING}
    for other in others if telling else ():
        if other is not change.action and next(iter(telling)) in (other.old or ""):
            gone = fit.removed(fit.lines_of(other.old), fit.lines_of(other.new))
            if telling <= gone.keys():
                return [
                    each._replace(confidence=POSSIBLE, why="It only moved this") for each in fits
                ]
    return fits
