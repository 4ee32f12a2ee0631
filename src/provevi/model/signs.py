"""Signs: what an entry says about the record itself, and not about the agent's work.

Readers find some in agents' records. provevi writes the others into the ledger, as markers.
"""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from provevi.model.records import Route

SIGN = "sign"  # The format of those markers.
OWN = "provevi"  # The agent of a marker that is about no session.

Result = Literal["done", "cancelled", "reassigned", "shutdown"]  # How an objective ended.


class _Sign(Struct, frozen=True, tag_field="sign", tag=str.lower):
    at_ms: int


class Opened(_Sign, frozen=True):
    """The agent read its settings for a session, which may be long before the first prompt."""


class Numbers(_Sign, frozen=True):
    """Telemetry events with consecutive numbers. Each process counts from 0."""

    until_ms: int
    first: int
    last: int


class Total(_Sign, frozen=True):
    """The agent's own count of each model's tokens, from `since_ms` to a process's end."""

    since_ms: int
    tokens: dict[str, int]
    interactive: bool  # Then it makes side calls that no file shows.
    skips: bool  # A process since then has left without adding its share.


class Jump(_Sign, frozen=True):
    """The agent's running total rose by this much more than the calls in its file."""

    tokens: int


class Registration(Struct, frozen=True, order=True):
    agent: str
    project: str  # Empty if it is for every project.
    managed: bool
    events: tuple[str, ...]
    telemetry: bool
    history: tuple[str, ...]  # The folders with the sessions of the agent that it was made for.


class Registered(_Sign, frozen=True):
    """All the registrations in force from this time on."""

    registrations: tuple[Registration, ...]


class Silenced(_Sign, frozen=True):
    """A settings file that was in a route's way while a session ran."""

    route: Route
    path: str
    problem: str
    fix: str


class Started(_Sign, frozen=True):
    """The recorder began to listen."""

    alive_ms: int | None  # The last sign of life of the one before it.


class Stopped(_Sign, frozen=True):
    """The recorder ended in good order."""


class Lost(_Sign, frozen=True):
    what: str


# A hub reads these from machines that it doesn't trust.
_Moment = Annotated[int, Meta(gt=0, lt=2**47)]
_Words = Annotated[str, Meta(min_length=1, max_length=20_000)]


class ObjectiveOpened(_Sign, frozen=True, omit_defaults=True):
    at_ms: _Moment
    opening: _Words  # Random. A close names this, since redaction may come to change the id.
    id: _Words
    title: _Words | None = None


class ObjectiveClosed(_Sign, frozen=True, omit_defaults=True):
    at_ms: _Moment
    opening: _Words
    result: Result
    by_run: bool = False  # Then it ends only its own opening, and not all of the objective's.
    exit_status: Annotated[int, Meta(ge=0, le=255)] | None = None


ObjectiveSign = ObjectiveOpened | ObjectiveClosed
Sign = (
    Opened | Numbers | Total | Jump | Registered | Silenced | Started | Stopped | Lost
) | ObjectiveSign

encode = msgspec.json.Encoder().encode
DECODER: msgspec.json.Decoder[Sign] = msgspec.json.Decoder(Sign)
