"""What a machine and its hub say to each other. An entry is named by its `seq` on the machine."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from provevi.errors import ProveviError
from provevi.limits import BATCH_BYTES as BATCH_BYTES
from provevi.limits import BATCH_ENTRIES, BATCH_KIN, BUNDLE_LOGS
from provevi.model import signs
from provevi.model.erasure import REMAINS
from provevi.model.records import Record

OUT_OF_STEP = "The batch doesn't follow what the hub holds. Ask for its state again."

Number = Annotated[int, Meta(ge=0, lt=2**62)]
Name = Annotated[str, Meta(max_length=200)]
Note = Annotated[str, Meta(max_length=2000)]
Cause = Literal["session", "secret", "age"]
FlagKind = Literal["rollback", "fork"]


class Conflict(ProveviError):
    """A batch doesn't continue what the hub holds. HTTP answers 409."""


class Body(Struct, array_like=True, gc=False):
    seq: Number
    salt: bytes | None  # None if secrets were taken out, so that it isn't the one committed to.
    data: bytes


class Share(Struct, array_like=True):
    """Bodies of one source, in the order in which they are read."""

    bodies: Annotated[list[Body], Meta(min_length=1, max_length=BATCH_ENTRIES)]
    # The sessions that the source is a part or a copy of.
    kin: Annotated[list[str], Meta(max_length=BATCH_KIN)] = []


class Opening(Struct, forbid_unknown_fields=True):
    """It comes with a machine's first batch."""

    checkpoints: Annotated[list[Note], Meta(min_length=1, max_length=BUNDLE_LOGS)]
    reason: Note | None = None  # For going on, though the hub holds another history of the store.


class Batch(Struct, kw_only=True, forbid_unknown_fields=True):
    machine: Number | Opening
    turn: Number  # How many batches the hub has of the machine. With an opening, how many machines.
    name: Name
    key: Note  # The verifier key of the log that the headers are in.
    checkpoint: Note
    start: Number
    headers: Annotated[list[bytes], Meta(max_length=BATCH_ENTRIES)] = []
    proof: Annotated[list[bytes], Meta(max_length=128)] = []  # If they end before the checkpoint.
    # Of the erasures among them. The reasons stay at home.
    causes: Annotated[dict[int, Cause], Meta(max_length=BATCH_ENTRIES)] = {}
    shares: Annotated[list[Share], Meta(max_length=BATCH_ENTRIES)] = []


class HeldLog(Struct):
    origin: str
    size: int
    root: bytes


class HeldSource(Struct, array_like=True, gc=False):
    """The hub has been given the source's bodies from `start`, and up to `stop`."""

    key: bytes
    start: int
    stop: int


class Held(Struct):
    """What the hub holds of a machine. In the answer to a batch, only the sources that it moved."""

    machine: int
    turn: int
    public_key: bytes
    logs: Annotated[list[HeldLog], Meta(min_length=1)]
    sources: list[HeldSource]
    cosigned: str | None  # The latest checkpoint that the hub has cosigned.

    @property
    def end(self) -> int:
        return sum(log.size for log in self.logs)


class State(Struct):
    cosigner: str
    machines: list[Held]


class Flag(Struct):
    """A store showed a history other than the one that the hub holds. It has signed both."""

    kind: FlagKind
    what: str
    at: datetime
    held: list[str]  # A checkpoint of each log.
    offered: list[str]
    reason: str | None  # Set once the member has gone on, as a further machine.


class MirroredLog(Struct):
    origin: str
    entries: int
    checkpoint: str
    is_cosigned: bool


class Machine(Struct):
    id: int
    name: str
    key: str
    entries: int
    last_contact_at: datetime  # Of its last batch.
    logs: list[MirroredLog]
    flags: list[Flag]


class Choice(Struct, frozen=True, forbid_unknown_fields=True):
    """It has no defaults, so that a field that is lost can't widen it."""

    projects: tuple[str, ...] | None  # None is all.
    since_ms: int  # 0 is all history.


class HubStatus(Struct, kw_only=True):
    """How a machine stands with the hub that it has joined."""

    url: str | None = None  # None if the membership can't be read.
    member: str | None = None
    projects: list[str] | None = []  # None is all.
    since: datetime | None = None  # Sessions that began earlier stay at home.
    entries: int = 0  # How many headers the hub has.
    waiting: int = 0
    has_backlog: bool = False  # Of bodies.
    last_contact_at: datetime | None = None
    error: str | None = None
    refused: bool = False  # For showing another history.


class SyncReport(Struct):
    entries: int = 0
    bodies: int = 0
    bytes: int = 0  # As sent.
    notes: list[str] = []


def may_travel(record: Record) -> bool:
    """Of provevi's own markers only these do. Others name paths, or are the hub's to write."""
    origin = record.origin
    if origin.format != signs.SIGN:
        is_own = origin.route == "marker" or origin.agent == signs.OWN
        return not is_own or origin.format == origin.marker == REMAINS
    try:
        sign = signs.DECODER.decode(record.data)
    except (ValueError, RecursionError):
        return False
    if isinstance(sign, signs.Silenced):
        return bool(origin.session)
    return isinstance(sign, signs.Started | signs.Stopped | signs.ObjectiveSign)
