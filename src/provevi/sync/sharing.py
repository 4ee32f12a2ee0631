"""Which sessions a member's choice covers, and a last look for secrets in what leaves."""

import os
from typing import NamedTuple

import apsw

from provevi import config
from provevi.home import Home
from provevi.index import holdings
from provevi.index.sessions import Sessions, SessionState
from provevi.model import paths
from provevi.model.sync import Body, Choice
from provevi.privacy.places import Places
from provevi.privacy.redactor import Redactor


class Ruling(NamedTuple):
    is_shared: bool | None  # None while too little is known.
    kin: list[str]


class Sharing:
    """Raises `ConfigError` if the privacy rules can't be read."""

    def __init__(self, home: Home, choice: Choice) -> None:
        self.privacy, self.since_ms = config.load_privacy(home.config), choice.since_ms
        self.redact = Redactor(home.key("fingerprint"), self.privacy.patterns).redact
        self._places = Places(home, self.privacy.exclude)
        self._folders = choice.projects and [
            paths.normal(form)
            for folder in choice.projects
            for form in (folder, os.path.realpath(folder))
        ]

    def of_source(self, db: apsw.Connection, states: Sessions, source: int) -> Ruling:
        """One that speaks of no session may yet do so."""
        spoken_of = holdings.spoken_of(db, source)
        family = [state for each in spoken_of if each for state in _family(states, *each)]
        rulings = {each and self.of_session(states, *each) for each in spoken_of} or {None}
        is_shared = False if False in rulings else None if None in rulings else True
        return Ruling(is_shared, sorted({state.name for state in family}))

    def of_session(self, states: Sessions, agent: str, name: str) -> bool | None:
        """A fork holds the history that it copied, so that must be shared too."""
        if any(self._covers(each) is False for each in _family(states, agent, name)):
            return False
        return self._covers(states.whole(agent, name)[1])

    def body(self, seq: int, salt: bytes, data: bytes) -> Body:
        """It may have been recorded with redaction off, or before a pattern was added."""
        head, _, rest = data.partition(b"\n")
        clean_head, clean_rest = self.redact(head), self.redact(rest)
        if (clean_head, clean_rest) == (head, rest):
            return Body(seq, salt, data)
        return Body(seq, None, b"\n".join((clean_head, clean_rest)))

    def _covers(self, state: SessionState) -> bool | None:
        if 0 < state.first_ms < self.since_ms:
            return False
        if state.project:
            if not self._covers_folder(state.project[1]):
                return False
        elif self._folders is not None or self._places:
            return None
        return True if state.first_ms or not self.since_ms else None

    def _covers_folder(self, project: str) -> bool:
        if self._places.allows(None, [project]) is False:
            return False
        inside = paths.normal(project)
        return self._folders is None or any(paths.is_within(inside, f) for f in self._folders)


def _family(states: Sessions, agent: str, name: str) -> list[SessionState]:
    """Return a session or thread, what it is a part of, and all that those were copied from."""
    found, waiting = dict[str, SessionState](), [name]
    while waiting:
        if (each := waiting.pop()) not in found:
            state = found[each] = states.get(agent, each)[1]
            waiting += [*state.copied_from, *filter(None, [state.part_of])]
    return list(found.values())
