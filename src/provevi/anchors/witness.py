"""The log's side of the C2SP tlog-witness protocol."""

import re
from hashlib import sha256

from provevi.anchors.http import Remote
from provevi.config import WitnessAnchor
from provevi.errors import ProveviError
from provevi.ledger.note import Cosigner, InvalidNote, Verifier, witness_request
from provevi.ledger.proofs import Prover
from provevi.model.anchors import Sighting

ATTEMPTS = 3


class NotEnrolled(ProveviError):
    pass


class Disagrees(ProveviError):
    """The witness holds a tree of `size` that the log doesn't continue."""

    def __init__(self, size: int) -> None:
        super().__init__("The witness has seen another history of this log.")
        self.size = size


def cosign(table: WitnessAnchor, prover: Prover, old_size: int) -> str:
    """Return the log's checkpoint with the witness's cosignature. `old_size` may be wrong."""
    log, size = prover.log, prover.checkpoint.size
    remote = Remote(table, "add-checkpoint")
    for _ in range(ATTEMPTS):
        proof = prover.consistency_from(old_size) if 0 < old_size < size else []
        answer = remote.ask(witness_request(old_size, proof, log.checkpoint))
        if answer.status == 200:
            return _cosigned(Cosigner.from_text(table.key), log.checkpoint, answer.body)
        if answer.status in (403, 404):
            raise NotEnrolled(
                f"{remote.refusal(answer)} Check the address, and have its operator enrol the "
                f"origin {log.origin} with the key {log.verifier_key}"
            )
        if answer.status == 422 and old_size:
            raise Disagrees(old_size)
        if answer.status != 409 or not re.fullmatch(rb"[0-9]{1,19}\n?", answer.body):
            break
        # The first version of the protocol answers so for one size with two roots.
        if (theirs := int(answer.body)) > size or theirs == old_size == size:
            raise Disagrees(theirs)
        old_size = theirs
    raise remote.refusal(answer)


def latest(table: WitnessAnchor, log: Verifier, by: str) -> Sighting:
    """It may be up to an hour old. Only what both keys have signed is believed."""
    remote = Remote(table, f"{sha256(log.name.encode()).hexdigest()}/checkpoint")
    if (answer := remote.ask()).status != 200:
        kind = NotEnrolled if answer.status == 404 else ProveviError
        raise kind(str(remote.refusal(answer)))
    try:
        found = log.open(note := answer.body.decode(errors="replace"))
        at_ms = Cosigner.from_text(table.key).cosigned_at_ms(note)
    except InvalidNote as error:
        raise ProveviError(f"Its checkpoint can't be used: {error}.") from None
    if at_ms is None or found.origin != log.name:
        raise ProveviError("Its answer isn't this log's checkpoint, cosigned by its key.")
    return Sighting(by, found.origin, found.size, note, at_ms)


def _cosigned(key: Cosigner, checkpoint: str, lines: bytes) -> str:
    note = checkpoint + lines.decode(errors="replace")
    try:
        if key.cosigned_at_ms(note) is not None:
            return note
    except InvalidNote as error:
        raise ProveviError(f"The witness's cosignature can't be used: {error}.") from None
    raise ProveviError(f"The answer isn't cosigned by {key.text}. Check the witness's key.")
