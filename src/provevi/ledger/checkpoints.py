"""Sign the log, and prove that an entry is in it."""

from collections.abc import Iterator

from provevi.errors import NotFound, ProveviError
from provevi.home import random_key
from provevi.ledger import merkle
from provevi.ledger.ledger import Ledger
from provevi.ledger.merkle import Tree
from provevi.ledger.note import (
    Checkpoint,
    InvalidNote,
    Signer,
    Verifier,
    claimed_checkpoint,
    proof_text,
)


class CannotSign(ProveviError):
    def __init__(self, reason: str, fix: str = "Run `provevi verify`") -> None:
        super().__init__(f"The log can't be signed: {reason}. {fix}.")


def verifier_key(ledger: Ledger) -> str:
    return ledger.head().verifier_key


def check_signing_key(ledger: Ledger) -> None:
    _signer(ledger, Verifier.from_text(verifier_key(ledger)))


def sign(ledger: Ledger) -> str:
    """Return a signed checkpoint of all that is committed.

    The tree grows from the last checkpoint and not from the stored rows, so an edit below that
    checkpoint never gets a fresh signature.
    """
    while True:
        key, size, note, peaks = ledger.head()
        try:
            verifier = Verifier.from_text(key)
            last = verifier.open(note)
        except InvalidNote as error:
            raise CannotSign(f"its last checkpoint is damaged, as {error}") from error
        if last.size == size:
            return note
        tree = Tree.from_bytes(last.size, peaks)
        if not tree.has_root(last.root):
            raise CannotSign("its tree doesn't match its last checkpoint")
        for leaf in _leaves(ledger, last.size, size):
            tree.append(leaf)
        if tree.size != size:
            raise CannotSign("entries are missing")
        signed = _signer(ledger, verifier).sign(Checkpoint(last.origin, size, tree.root))
        with ledger.writing():
            ledger.db.execute(
                "UPDATE logs SET checkpoint = ?, peaks = ? WHERE id = ? AND checkpoint = ?",
                (signed, b"".join(tree.peaks), ledger.log, note),
            )
            if ledger.db.changes():  # If not, another process has signed meanwhile.
                return signed


def prove(ledger: Ledger, seq: int) -> str:
    """Return a tlog-proof whose leaf is the entry's header."""
    note = sign(ledger)
    checkpoint = claimed_checkpoint(note)
    if not 0 <= seq < checkpoint.size:
        raise NotFound(f"There is no entry {seq}: the log holds {checkpoint.size}, from 0.")
    leaves = list(_leaves(ledger, 0, checkpoint.size))
    if len(leaves) == checkpoint.size:
        proof = merkle.prove_inclusion(seq, leaves)
        if merkle.check_inclusion(leaves[seq], seq, checkpoint.size, proof, checkpoint.root):
            return proof_text(seq, proof, note)
    raise ProveviError("The entries don't match the log's checkpoint. Run `provevi verify`.")


def _signer(ledger: Ledger, verifier: Verifier) -> Signer:
    path = ledger.home.signing_key
    signer = Signer(verifier.name, random_key(path)) if path.exists() else None
    if not signer or signer.verifier != verifier:
        raise CannotSign(f"{path} is missing, or is another log's key", "Restore it from a backup")
    return signer


def _leaves(ledger: Ledger, start: int, stop: int) -> Iterator[bytes]:
    for (header,) in ledger.db.execute(
        "SELECT CAST(header AS BLOB) FROM entries "
        "WHERE log = ? AND seq >= ? AND seq < ? ORDER BY seq",
        (ledger.log, start, stop),
    ):
        yield merkle.leaf_hash(header)
