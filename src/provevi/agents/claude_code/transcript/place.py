"""Where a transcript's current line belongs: its session, thread and turn."""

from collections.abc import Iterator

from provevi.agents.adapter import Reader
from provevi.model.facts import Fact, Kind, SessionFact, Status

Facts = Iterator[Fact | SessionFact]


class Place(Reader):
    session: str = ""
    thread: str | None = None
    turn: str | None = None
    at: int | None = None
    line_id: str = ""
    closed: set[str] = set()  # The turn and the subagents that have ended, for now.

    def _fact(self, kind: Kind, key: str, name: str | None = None) -> Fact:
        return Fact(kind, key, self.session, name, self.at, turn=self.turn, thread=self.thread)

    def _place(self, fact: Fact) -> Fact:
        fact.turn, fact.thread = self.turn, self.thread
        return fact

    def _progress(self, status: Status) -> Facts:
        """Say that the current subagent, or else the turn, has ended or goes on after all."""
        key = self.thread or self.turn
        if not key or (status == "unfinished" and key not in self.closed):
            return
        (self.closed.discard if status == "unfinished" else self.closed.add)(key)
        kind: Kind = "subagent" if self.thread else "turn"
        yield Fact(kind, key, self.session, ended_ms=self.at, status=status, supporting=True)
