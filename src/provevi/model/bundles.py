"""What was put into a bundle, and what the check of one finds."""

from msgspec import Struct

from provevi.model.evidence import Verification


class Disclosure(Struct, frozen=True, kw_only=True):
    """Which bodies the sender lets the recipient see."""

    content: bool = True
    withhold: frozenset[int] = frozenset()
    history: bool = False  # The lines that a fork has copied from another session.
    reasons: bool = False  # Of erasures. They are free text, and may speak of other sessions.


class ChainEnd(Struct):
    id: str
    entries: int
    through: int  # The seq of its last entry here.


class BundleVerification(Verification, kw_only=True):
    """Each entry is present, withheld, erased or missing."""

    present: int
    missing: int  # Without a body, and with no word of why.
    through: int | None  # The seq of its last entry.
    agent: str | None
    session: str | None  # Both as the sender names them. None without content.
    chains: list[ChainEnd]


class BundleReport(Struct):
    path: str
    bytes: int
    session: str
    entries: int
    present: int
    withheld: int
    erased: int
    chains: int
    anchors: int
    key: str
    notes: list[str]  # What the sender should know before sending it.
