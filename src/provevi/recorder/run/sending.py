"""Deliver a run's sessions while it lasts, and the rest before it ends."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from provevi.errors import ProveviError
from provevi.home import Home

if TYPE_CHECKING:
    from provevi.export.destinations import Destination, Options
    from provevi.recorder.courier import Courier

FINISH_SECONDS = 10


class Sending:
    """Most runs have nowhere to send to, and load none of what that takes."""

    def __init__(self, to: str | None, options: "Options") -> None:
        self.notes: list[str] = []
        self._to, self._options = to, options
        self._sessions: list[tuple[str, str]] = []
        self._courier: Courier | None = None
        self._unkept: Destination | None = None

    def start(self, home: Home, start: tuple[int, int]) -> None:
        """`start` is the time and the entry with which the run began."""
        named = self._to or any(name.startswith("OTEL_EXPORTER_OTLP") for name in os.environ)
        if not (named or home.may_have_destinations()) or not (found := self._choose(home)):
            return
        from provevi.api.delivery import session_ids
        from provevi.recorder.courier import Courier

        self._courier = Courier(home, found, lambda: session_ids(self._sessions), start)

    def update(self, sessions: Sequence[tuple[str, str | None]]) -> None:
        self._sessions = [(agent, name) for agent, name in sessions if name]
        if self._courier:
            self._courier.wake()

    def finish(self) -> None:
        for destination, cause in self._courier.finish(FINISH_SECONDS) if self._courier else ():
            then = f"The recorder sends the rest, or `provevi export --to {destination.name}`."
            if destination is self._unkept:
                then = "`provevi export` sends it again."
            self.notes.append(f"{destination.name} doesn't have all of this run. {cause} {then}")

    def _choose(self, home: Home) -> "list[Destination]":
        """The flags are for the one that is named. Any other takes only the resource from them."""
        from provevi.export import destinations

        options = self._options
        labels = destinations.Options(service_name=options.service_name, resource=options.resource)
        found = {}
        for name, each in destinations.survey(home, labels).items():
            if isinstance(each, str):
                self.notes.append(f"Nothing is sent to {name}. {each}")
            else:
                found[each.id] = each
        if named := self._named(home):
            self.notes += named.notes
            self._unkept = None if named.id in found else named
            found = found | {named.id: named} if self._to else {named.id: named} | found
        return list(found.values())

    def _named(self, home: Home) -> "Destination | None":
        from provevi.export import destinations

        try:
            if self._to:
                return destinations.resolve(home, self._to, self._options)
            return destinations.from_environment(home, self._options)
        except ProveviError as error:
            self.notes.append(f"This run isn't sent. {error}")
            return None
