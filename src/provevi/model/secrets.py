"""Which secrets passed through which sessions."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from provevi.model.facts import Field

# A text of an activity, the body of a model call, or any other part of a record.
Place = Field | Literal["request", "record"]


class Sighting(Struct, kw_only=True):
    session: str | None
    activity: str | None
    place: Place
    where: str  # In words, such as "output of Read .env".
    at: datetime | None
    entry: int


class Secret(Struct, kw_only=True):
    kind: str
    fingerprint: str
    sessions: list[str]  # In the order in which it reached them.
    beside: str  # What stood before it, such as "STRIPE_KEY=".
    seen_by_model: bool | None  # None if the record doesn't tell.
    first: Sighting
    sightings: list[Sighting] | None = None  # If one was asked for: its first in each session.


class SecretList(Struct):
    secrets: list[Secret]  # Those that a model saw come first, and then the newest.
    redacting: bool  # If not, new records keep their secrets, and those aren't listed.
