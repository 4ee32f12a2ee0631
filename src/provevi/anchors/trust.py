"""Check receipts with the keys that a verifier trusts. It takes no store and no network."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from provevi.anchors.receipts import Receipt
from provevi.errors import WrongCall
from provevi.ledger.note import Cosigner, InvalidNote, claimed_checkpoint
from provevi.ledger.verdict import Attestation, Verdict
from provevi.model.wording import count

if TYPE_CHECKING:
    from cryptography.x509 import Certificate

NAMES = {"witnessed": ("cosignature", "--witness"), "timestamped": ("timestamp", "--tsa-root")}
NOT_GIVEN = (
    "That the store's own anchors are independent: whoever has its key can change its settings "
    "too. Name those that you trust with --against, --witness or --tsa-root."
)


class Witness(NamedTuple):
    key: Cosigner
    url: str | None = None
    is_given: bool = True  # By the verifier. Otherwise it came with the record.

    @property
    def title(self) -> str:
        return _title(f"the witness {self.key.name}", self.is_given)


class Authority(NamedTuple):
    source: str  # The file of its roots.
    roots: "tuple[Certificate, ...]"
    is_given: bool = True


class Trust(NamedTuple):
    """Each one that is given must vouch for something, or the check isn't ok."""

    witnesses: tuple[Witness, ...] = ()
    authorities: tuple[Authority, ...] = ()


def authority(path: Path) -> Authority:
    from provevi.anchors import timestamps

    try:
        return Authority(str(path), tuple(timestamps.read_roots(path.read_bytes())))
    except (OSError, InvalidNote) as error:
        raise WrongCall(f"{path} can't be used: {error}.") from error


def receipt_in(note: str) -> Receipt:
    """A checkpoint that was kept elsewhere may be cosigned as well."""
    return Receipt("witnessed" if note.count("\n— ") > 1 else "kept", note)


def attest(receipts: Iterable[Receipt], trust: Trust, verdict: Verdict) -> list[Attestation]:
    """Return what the receipts prove. The caller checks that each is of the record at hand."""
    found: list[Attestation] = []
    used: set[Witness | Authority] = set()
    unknown: Counter[str] = Counter()
    for receipt in dict.fromkeys(receipts):
        if receipt.kind not in NAMES:
            continue  # That a copy was kept is for its keeper to show.
        try:
            if claimed_checkpoint(receipt.note).size:
                proved = list(_proved(receipt, trust))
                used.update(by for by, _ in proved)
                found += [attestation for _, attestation in proved]
                unknown[receipt.kind] += not proved
        except InvalidNote as error:
            verdict.altered(f"a {NAMES[receipt.kind][0]} is forged or damaged: {error}")
    for kind, number in (+unknown).items():
        noun, flag = NAMES[kind]
        verdict.not_established.append(
            f"Who made {count(number, noun)} that came with it. Pass {flag} to check that."
        )
    for witness in trust.witnesses:
        if witness.is_given and witness not in used:
            verdict.cannot_check(f"nothing in it is cosigned by {witness.title}")
    for authority in trust.authorities:
        if authority.is_given and authority not in used:
            verdict.cannot_check(f"no timestamp in it leads to a root in {authority.source}")
    if not all(each.is_given for each in used):
        verdict.not_established.append(NOT_GIVEN)
    return found


def _proved(receipt: Receipt, trust: Trust) -> Iterator[tuple[Witness | Authority, Attestation]]:
    kind, note = receipt.kind, receipt.note
    if kind == "witnessed":
        for witness in trust.witnesses:
            if (at_ms := witness.key.cosigned_at_ms(note)) is not None:
                yield witness, Attestation(kind, note, witness.title, at_ms)
    elif trust.authorities:
        from provevi.anchors import timestamps

        for authority in trust.authorities:
            if stamp := timestamps.check(receipt.token or b"", note, authority.roots):
                by = _title(f"the authority {stamp.authority}", authority.is_given)
                yield authority, Attestation(kind, note, by, stamp.at_ms)


def _title(name: str, is_given: bool) -> str:
    return name if is_given else f"{name} (from the store's settings)"
