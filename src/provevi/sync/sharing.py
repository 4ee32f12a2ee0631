"""Which sessions a member's choice covers, and a last look for secrets in what leaves."""

import os
from typing import NamedTuple

from provevi import config
from provevi.database import Connection
from provevi.home import Home
from provevi.index import beginnings, claims, holdings
from provevi.index.sessions import Sessions, SessionState
from provevi.model import paths
from provevi.model.sync import Body, Choice
from provevi.privacy.places import Places
from provevi.privacy.redactor import Redactor


class Ruling(NamedTuple):
    is_shared: bool  # Not while too little is known.
    kin: dict[int, str]  # By id, the sessions that it is a part or a copy of.


class Sharing:
    """Raises `ConfigError` if the privacy rules can't be read."""

    def __init__(self, home: Home, choice: Choice) -> None:
        privacy, self.since_ms = config.load_privacy(home.config), choice.since_ms
        self._redact = Redactor(home.key("fingerprint"), privacy.patterns).redact
        self._places = Places(home, privacy.exclude)
        self._folders = choice.projects and [
            paths.normal(form)
            for folder in choice.projects
            for form in (folder, os.path.realpath(folder))
        ]
        self._is_everything = choice == Choice(None, 0) and not self._places

    def of_source(self, db: Connection, states: Sessions, source: int) -> Ruling:
        """One that speaks of no session may yet do so."""
        spoken_of = holdings.spoken_of(db, source)
        family = [state for each in spoken_of if each for state in _family(states, *each)]
        rulings = {each and self.of_session(db, states, *each) for each in spoken_of}
        kin = {claims.identify(each.agent, each.name): each.name for each in family}
        return Ruling(rulings == {True}, kin)

    def of_session(self, db: Connection, states: Sessions, agent: str, name: str) -> bool:
        """A fork holds the history that it copied, so that must be known, and shared too."""
        if self._is_everything:
            return True
        family = _family(states, agent, name)
        return not any(map(self._is_excluded, family)) and all(
            self._covers(each) and not beginnings.has_unread_past(db, each)
            for each in family
            if not each.part_of
        )

    def body(self, seq: int, salt: bytes, data: bytes) -> Body:
        """It may have been recorded with redaction off, or before a pattern was added."""
        head, _, rest = data.partition(b"\n")
        clean_head, clean_rest = self._redact(head), self._redact(rest)
        if (clean_head, clean_rest) == (head, rest):
            return Body(seq, salt, data)
        return Body(seq, None, b"\n".join((clean_head, clean_rest)))

    def _covers(self, state: SessionState) -> bool:
        if state.first_ms < self.since_ms:
            return False
        if not state.project:
            return self._folders is None and not self._places
        inside = paths.normal(state.project[1])
        return self._folders is None or any(paths.is_within(inside, f) for f in self._folders)

    def _is_excluded(self, state: SessionState) -> bool:
        return bool(state.project and self._places.allows(None, [state.project[1]]) is False)


def _family(states: Sessions, agent: str, name: str) -> list[SessionState]:
    """Return a session or thread, what it is a part of, and all that those were copied from."""
    found, waiting = dict[str, SessionState](), [name]
    while waiting:
        if (each := waiting.pop()) not in found:
            state = found[each] = states.get(agent, each)[1]
            waiting += [*state.copied_from, *filter(None, [state.part_of])]
    return list(found.values())
