"""Answers about anchors: how far each has got, and where one disagrees with the store."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from provevi.model.wording import age, count

WAY_ON = (
    "If you restored or copied the store, `provevi anchor accept --reason TEXT` records that and "
    "goes on. If not, keep a copy of the store as evidence."
)


class Sighting(Struct, frozen=True, omit_defaults=True):
    """A checkpoint of the store's key that an anchor holds, or was sent."""

    by: str  # For people: "the folder PATH".
    origin: str
    size: int
    note: str | None  # None if a witness has only said that it holds another history.
    at_ms: int | None = None
    place: str | None = None  # Stands for the machine and the folder that it was sent from.
    is_given: bool = False  # The verifier named the anchor, and not the store.


class Alarm(Struct, frozen=True):
    """A checkpoint that the ledger doesn't continue."""

    verdict: Literal["altered", "unchecked"]  # The second if another copy may hold the entries.
    what: str
    sighting: Sighting

    @property
    def sentence(self) -> str:
        return f"{self.what[:1].upper()}{self.what[1:]}."


class AnchorView(Struct, kw_only=True):
    name: str
    fault: str | None = None  # What is wrong with its settings. The rest is then unknown.
    kind: str | None = None
    where: str | None = None
    every_seconds: float | None = None
    anchored: int = 0  # Entries, from the first.
    exposed: int = 0  # Entries since then.
    anchored_at: datetime | None = None
    error: str | None = None  # Of the last try.

    @property
    def reach(self) -> str:
        if not self.anchored:
            return f"Nothing is anchored yet, of {count(self.exposed, 'entry', 'entries')}."
        held = f"{count(self.anchored, 'entry', 'entries')} anchored, {age(self.anchored_at)}"
        return f"{held}. " + (
            f"{self.exposed:,} newer still exposed." if self.exposed else "None newer."
        )


class Anchors(Struct):
    anchors: list[AnchorView]
    alarms: list[Alarm]
    origin: str  # The latest log's, which a witness must enrol with its key.
    key: str
