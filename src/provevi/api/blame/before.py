"""What a file had before a call, and so can't be put down to that call."""

import re

from provevi.api.blame import git
from provevi.api.blame.sources import Change
from provevi.index import files
from provevi.index.blame import fit
from provevi.index.blame.calls import Calls
from provevi.index.blame.fit import Text
from provevi.model import paths

MOST_READS = 20
MOST_VERSIONS = 4  # Each takes three runs of git.


class Before:
    def __init__(self, calls: Calls, path: str) -> None:
        self._calls, self._path, self._root = calls, path, git.root_of(path)
        self._sessions: set[int] = set()
        self._versions: dict[int, Text] = {}  # By a time that each is older than.

    def lines(self, change: Change) -> set[str]:
        """Return those of the last commit, and those that the session has read."""
        call = change.call
        had = self._committed(call.node.at_ms)
        reads = sorted(
            (touch.at_ms, touch.activity)
            for touch in files.named(self._calls.db, [change.path])
            if touch.session == call.session and touch.at_ms < call.node.at_ms and not touch.status
            if paths.joined(touch.project, touch.path) == change.path and not touch.changed
        )
        for read in self._calls.get(activity for _, activity in reads[-MOST_READS:]):
            had += fit.lines_of(re.sub(r"(?m)^ *\d+[\t→|:]", "", read.output))
        return {line.strip() for line in had}

    def version(self, change: Change) -> Text:
        """Return the file as a commit before the change has it."""
        call, versions = change.call, self._versions
        if call.session not in self._sessions and len(versions) < MOST_VERSIONS:
            self._sessions.add(call.session)
            versions[call.node.at_ms] = Text(self._committed(call.node.at_ms))
        older = [at_ms for at_ms in versions if at_ms <= call.node.at_ms]
        return versions[max(older)] if older else Text([])

    def _committed(self, at_ms: int) -> list[str]:
        if not self._root:
            return []
        inside = self._path.removeprefix(f"{self._root}/")
        return fit.lines_in(inside, git.content_before(self._root, inside, at_ms))
