"""Find the recorded files that a file on disk may be, or may have got its lines from."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from provevi.api.blame import git
from provevi.database.interface import Word
from provevi.index import files
from provevi.index.blame.calls import Call, Calls, innermost
from provevi.index.blame.fit import TELLING
from provevi.index.files import Touch
from provevi.model import paths
from provevi.model.blame import CERTAIN, LIKELY, POSSIBLE
from provevi.model.edits import Edit, Rewrite

MOST_FOREIGN = 200  # Calls on files that are only like this one. The latest are taken.
MOST_PROBES = 8  # Lines to look for in the edits of other files.
MOST_HITS = 10
COPY_HEFT = 50  # Less than this is often the same in two files by habit, as imports are.


class Source(NamedTuple):
    """How far a recorded file can be taken for the one that is asked about."""

    ceiling: int
    why: str = ""
    least_heft: int = 0  # So much text has to agree,
    takes_short_edits: bool = False  # or all of an edit, in one place.

    @property
    def is_foreign(self) -> bool:
        return self.ceiling < CERTAIN


class Change(NamedTuple):
    call: Call
    action: Edit | Rewrite
    path: str
    source: Source


class Sources:
    def __init__(self, calls: Calls, names: Iterable[str], until_ms: int) -> None:
        """`names` are absolute paths of one file."""
        self._calls, self._until_ms = calls, until_ms
        self._real = cache(lambda path: os.path.realpath(path.replace("\0", "")))
        self._root = cache(git.root_of)
        self._repository, self._share_history = cache(git.repository_of), cache(git.share_history)
        self._names = {form: "" for name in names for form in (name, self._real(name))}
        self._found: dict[tuple[int, str], Source] = {}

    def own(self) -> list[Change]:
        """Return the changes to this file, also in other worktrees and under its former names."""
        known = 0
        while known < len(self._names):
            known = len(self._names)
            for touch in self._touches(self._names):
                if source := self._same(touch):
                    self._found[touch.activity, touch.path] = source
            for call, action in self._actions():
                moved_to = action.moved_to if isinstance(action, Edit) else None
                moved_here = moved_to and (call.node.id, paths.normal(moved_to)) in self._found
                if moved_here and call.node.status == "ok":
                    former = call.whole(action.path)
                    self._names.setdefault(former, f"The file was {former} then")
        return self.changes()

    def add_foreign(self, lines: Iterable[str]) -> int:
        """Add the file's likes in other folders, and the project's files that got these lines.

        Return how many changes that adds.
        """
        wanted = set(lines)
        hits = files.changes_with(self._calls.db, _queries(wanted), MOST_HITS) if wanted else ()
        origins = {
            call.whole(action.path)
            for call in self._calls.get(hit.activity for hit in hits if self.is_near(hit.project))
            for action in call.actions
            if isinstance(action, Edit)
            and wanted & set(map(str.strip, (action.new or "").split("\n")))
        }
        touches = sorted(self._touches({*self._names, *origins}), key=lambda touch: -touch.at_ms)
        known = len(self._found)
        for touch in (each for each in touches if (each.activity, each.path) not in self._found):
            whole = paths.joined(touch.project, touch.path)
            is_alike = self._is_alike(touch, whole)
            if len(self._found) < known + MOST_FOREIGN and (is_alike or whole in origins):
                source = self._foreign(touch.project or "", whole, is_alike)
                self._found[touch.activity, touch.path] = source
        return len(self._found) - known

    def is_related(self, change: Change) -> bool:
        """A file in a project that is still there counts only if that is this one, or a clone."""
        project = change.call.project or ""
        if not change.source.is_foreign or not os.path.isdir(project) or self.is_near(project):
            return True
        theirs, ours = self._root(project), self._root(next(iter(self._names)))
        return bool(theirs and ours and self._share_history(ours, theirs))

    def is_near(self, folder: str | None) -> bool:
        """Whether a session in this folder worked on the same project."""
        if not folder:
            return False
        real = self._real(folder)
        return any(
            paths.is_within(name, real) or self._share_repository(name, real)
            for name in self._names
        )

    def _foreign(self, project: str, path: str, is_alike: bool) -> Source:
        if os.path.exists(path):
            least = COPY_HEFT if self.is_near(project) else TELLING
            return Source(POSSIBLE, f"That was in another file, {path}", least)
        why = f"That was in {path}, which is gone"
        if is_alike:
            return Source(LIKELY, why, TELLING, takes_short_edits=True)
        return Source(LIKELY if os.path.isdir(project) else POSSIBLE, why, 2 * TELLING)

    def _touches(self, names: Iterable[str]) -> Iterator[Touch]:
        found = files.named(self._calls.db, names, only_changes=True)
        return (touch for touch in found if touch.at_ms <= self._until_ms)

    def _same(self, touch: Touch) -> Source | None:
        whole = os.path.expanduser(paths.joined(touch.project, touch.path))
        if not whole.startswith("/"):
            return None
        real = self._real(whole)
        for name, why in self._names.items():
            if name in (whole, real):
                return Source(CERTAIN, why)
            if self._share_repository(name, real) and self._inside(name) == self._inside(real):
                return Source(CERTAIN, f"That was in the worktree {self._root(real)}")
        return None

    def _is_alike(self, touch: Touch, whole: str) -> bool:
        """A copy, a moved folder, a worktree that is gone, or a shell in an unknown subfolder."""
        within = whole.removeprefix(f"{touch.project}/")
        return any(
            paths.ends_with(whole, self._inside(name)) or paths.ends_with(name, within)
            for name in self._names
        )

    def _share_repository(self, one: str, other: str) -> bool:
        first, second = self._root(one), self._root(other)
        return bool(first and second and self._repository(first) == self._repository(second))

    def _inside(self, path: str) -> str:
        return path.removeprefix(f"{self._root(path)}/")

    def _actions(self) -> Iterator[tuple[Call, Edit | Rewrite]]:
        for call in innermost(self._calls.get(activity for activity, _ in self._found)):
            for action in call.actions:
                if isinstance(action, Edit | Rewrite):
                    yield call, action

    def changes(self) -> list[Change]:
        return [
            Change(call, action, call.whole(path), source)
            for call, action in self._actions()
            for path in [(isinstance(action, Edit) and action.moved_to) or action.path]
            if (
                source := self._found.get((call.node.id, paths.normal(path)))
                or self._found.get((call.node.id, paths.normal(action.path)))
            )
        ]


def _queries(lines: Iterable[str]) -> list[list[Word]]:
    """Return queries for the word index, of the lines that have the most to go by."""
    worded = [
        sorted({word for word in re.findall(r"[^\W_]+", line[:200])[:12] if word.isascii()})
        for line in sorted(line for line in lines if len(line) <= 200)
    ]
    best = sorted(filter(None, worded), key=lambda words: -sum(map(len, words)))[:MOST_PROBES]
    return [[Word(word.lower()) for word in words] for words in best]
