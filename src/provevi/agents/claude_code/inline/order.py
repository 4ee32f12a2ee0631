"""Join bodies by their order, for the versions that give a request's body no id."""

from bisect import insort
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from provevi.model.otlp import Item

KEPT_EVENTS = 400  # Of one lane. One that is later than so many others stays as it is.
MOST_RIVALS = 16


class Sent(NamedTuple):
    """They sort as the agent sent them."""

    at_ms: int
    number: int
    call: str  # A response's key. Empty for a request.
    is_cut: bool = False

    @classmethod
    def of(cls, event: Item, call: str = "", is_cut: bool = False) -> "Sent":
        return cls(event.started_ms or 0, event.count("event.sequence") or 0, call, is_cut)

    @property
    def name(self) -> str:
        return f"{self.at_ms}-{self.number}"


class Lane(Struct):
    """The bodies of one model and one purpose. Each arrival may change who gets which."""

    events: list[Sent] = []

    def add(self, new: Sent) -> tuple[dict[Sent, bool], dict[str, list[Sent]]]:
        """Return what has changed: whether requests are claimed, and calls' requests."""
        claimed, offers = self._joined()
        if new not in self.events:
            insort(self.events, new)
        now_claimed, now_offers = self._joined()
        self._forget()
        return (
            {each: now for each, now in now_claimed.items() if claimed.get(each) != now},
            {call: now for call, now in now_offers.items() if offers.get(call, []) != now},
        )

    def _joined(self) -> tuple[dict[Sent, bool], dict[str, list[Sent]]]:
        """A call gets the oldest request that is left, and then those that were beside it."""
        claimed = dict.fromkeys((each for each in self.events if not each.call), True)
        claimed |= dict.fromkeys(self._unanswered(), False)
        offers: dict[str, list[Sent]] = {}
        overlapping: list[Sent] = []
        taken = 0
        for each in self.events:
            if not each.call:
                overlapping += [each] * claimed[each]
                continue
            offers[each.call] = [*overlapping[taken:], *overlapping[:taken]][:MOST_RIVALS]
            if (taken := taken + 1) >= len(overlapping):
                overlapping, taken = [], 0
        return claimed, offers

    def _unanswered(self) -> Iterator[Sent]:
        """Where responses are too few, it is the earlier attempts that have failed."""
        responses = 0
        for each in reversed(self.events):
            if each.call or responses:
                responses += 1 if each.call else -1
            else:
                yield each

    def _forget(self) -> None:
        """Cut where no call is under way, so that the rest are joined as before."""
        if len(self.events) > KEPT_EVENTS:
            failed, waiting = set(self._unanswered()), 0
            for at, each in enumerate(self.events, 1):
                waiting = max(0, waiting - 1) if each.call else waiting + (each not in failed)
                if not waiting:
                    del self.events[:at]
                    return
