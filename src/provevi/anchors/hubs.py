"""What each hub that this machine has joined was last known to hold."""

from contextlib import suppress

from msgspec import Struct

from provevi import saved
from provevi.anchors.trust import NOT_GIVEN, Trust
from provevi.errors import ProveviError
from provevi.home import Home
from provevi.ledger.note import Cosigner, InvalidNote
from provevi.ledger.verdict import Attestation, Verdict
from provevi.model.sync import Choice

WAY_ON = (
    "If you restored or copied the store, `provevi sync --accept REASON` goes on, and the hub "
    "keeps both histories. If not, keep a copy of the store as evidence."
)


class Standing(Struct, omit_defaults=True):
    cosigner: str | None = None
    cosigned: str | None = None
    entries: int = 0
    has_backlog: bool = False  # Of bodies.
    contact_ms: int | None = None
    error: str | None = None
    refusal: str | None = None  # The hub holds another history.
    earlier: list[tuple[Choice, int]] = []  # Each with the entry at which it ended.


def read(home: Home) -> dict[str, Standing]:
    """By address."""
    return saved.load(home.hubs, dict[str, Standing], "Delete it, and run `provevi sync`.") or {}


def standing(home: Home, url: str) -> Standing:
    return read(home).get(url, Standing())


def keep(home: Home, url: str, found: Standing) -> None:
    """The caller holds the lock for syncing."""
    if (known := read(home)).get(url) != found:
        saved.keep(home.hubs, known | {url: found})


def cut_back(home: Home, end: int) -> None:
    """The ledger has been restored to `end` entries, and no earlier choice covers the next ones."""
    with suppress(ProveviError):  # Whoever uses a damaged file reports it.
        for url, found in read(home).items():
            found.earlier = [(choice, min(ended, end)) for choice, ended in found.earlier]
            keep(home, url, found)


def attestations(home: Home, given: Trust, verdict: Verdict) -> list[Attestation]:
    found = []
    for url, each in read(home).items():
        if each.refusal:
            verdict.cannot_check(f"{url} holds another history of this store. See `provevi doctor`")
        if not (each.cosigner and each.cosigned):
            continue
        try:
            key = Cosigner.from_text(each.cosigner)
            if (at_ms := key.cosigned_at_ms(each.cosigned)) is None:
                raise InvalidNote("the hub hasn't cosigned it")
        except InvalidNote as error:
            verdict.altered(f"the receipt of {url} is forged or damaged: {error}")
            continue
        found.append(Attestation("witnessed", each.cosigned, f"the hub {url}", at_ms))
        if all(witness.key != key for witness in given.witnesses):
            verdict.not_established.append(NOT_GIVEN)
    return found
