"""What a file had before a call, and so can't be put down to that call."""

import re
from bisect import bisect_right
from contextlib import suppress
from functools import cache, lru_cache

from provevi.api.blame import git
from provevi.api.blame.sources import Change
from provevi.index import files
from provevi.index.blame import fit
from provevi.index.blame.calls import Calls
from provevi.index.blame.fit import Text
from provevi.index.selection import FOREVER_MS
from provevi.model import paths

MOST_READS = 20
MOST_VERSIONS = 4  # For edits of a part. Each takes two runs of git.


class Before:
    def __init__(self, calls: Calls, path: str) -> None:
        self._calls, self._path, self._root = calls, path, git.root_of(path)
        self._since_ms, self._commits = FOREVER_MS, list[tuple[int, str]]()
        self._text = lru_cache(2 * MOST_VERSIONS)(self._read)
        self._versions: set[tuple[int, str]] = set()
        self._touches = cache(lambda path: list(files.named(calls.db, [path])))

    def lines(self, change: Change) -> set[str]:
        """Return those of the last commit, and those that the session has read."""
        call = change.call
        commit = self._commit_before(call.node.at_ms)
        had = set(self._text(commit[1]).places if commit else ())
        reads = sorted(
            (touch.at_ms, touch.activity)
            for touch in self._touches(change.path)
            if touch.session == call.session and touch.at_ms < call.node.at_ms and not touch.status
            if not touch.changed and paths.joined(touch.project, touch.path) == change.path
        )
        for read in self._calls.get(activity for _, activity in reads[-MOST_READS:]):
            numberless = re.sub(r"(?m)^ *\d+[\t→|:]", "", read.output)
            had.update(map(str.strip, fit.lines_of(numberless)))
        return had

    def version(self, change: Change) -> Text:
        """Return the file as a commit before the change has it: the last, or one already read."""
        if not (commit := self._commit_before(change.call.node.at_ms)):
            return Text([])
        if len(self._versions) < MOST_VERSIONS:
            self._versions.add(commit)
        older = [each for each in self._versions if each[0] <= commit[0]]
        return self._text(max(older)[1]) if older else Text([])

    def _commit_before(self, at_ms: int) -> tuple[int, str] | None:
        if self._root and 0 < at_ms < self._since_ms:
            self._since_ms, self._commits = at_ms, git.commits_since(self._root, at_ms)
        # git rounds its times down to the second.
        after = bisect_right(self._commits, at_ms - 1000, key=lambda each: each[0])
        return self._commits[after - 1] if after else None

    def _read(self, sha: str) -> Text:
        inside, data = self._path.removeprefix(f"{self._root}/"), b""
        with suppress(git.Unavailable):
            data = b"".join(git.contents(self._root or "", [f"{sha}:{inside}"]).values())
        return Text(fit.lines_in(inside, data))
