"""Start a log, and sign it."""

import os
from contextlib import suppress
from typing import NamedTuple

from provevi import losses
from provevi.errors import ProveviError
from provevi.home import random_key
from provevi.ledger import blocks, header, merkle, proofs
from provevi.ledger.header import EntryKind
from provevi.ledger.ledger import Ledger, Log
from provevi.ledger.merkle import SUBTREE, Tree
from provevi.ledger.note import Checkpoint, InvalidNote, Signer, Verifier, claimed_checkpoint


class CannotSign(ProveviError):
    def __init__(self, reason: str, fix: str = "Run `provevi verify`") -> None:
        super().__init__(f"The log can't be signed: {reason}. {fix}.")


class _Grown(NamedTuple):
    note: str
    tree: Tree
    subtrees: dict[int, bytes]  # The roots of those that it has completed, by number.


def start_first_log(ledger: Ledger) -> None:
    home = ledger.home
    if home.signing_key.exists():
        losses.note(home.path, "ledger.db was deleted or emptied, and was started anew")
    random_key(home.secret)  # So that its absence later means a loss.
    _start_log(ledger)


def start_next_log(ledger: Ledger) -> Log:
    """A copy of a store must not add to the original's log, or the two would be a fork."""
    with suppress(CannotSign):  # What can't be signed can't fork, and nothing may be lost.
        check_signing_key(ledger)
        last = claimed_checkpoint(sign_now(ledger))
        _start_log(ledger)
        ledger.append(
            os.urandom(header.SOURCE_BYTES),
            blocks.seal([last.text.encode()]),
            kind=EntryKind.SUCCESSION,
            tails=[header.TREE.pack(last.size, last.root)],
        )
    return ledger.log()


def check_signing_key(ledger: Ledger) -> None:
    signer(ledger, ledger.log())


def signer(ledger: Ledger, log: Log) -> Signer:
    path = ledger.home.signing_key
    found = Signer(log.origin, random_key(path)) if path.exists() else None
    if not found or found.verifier.text != log.verifier_key:
        raise CannotSign(f"{path} is missing, or is another log's key", "Restore it from a backup")
    return found


def sign(ledger: Ledger) -> str:
    """Return a signed checkpoint of all that is committed. The hashing holds no lock."""
    while True:
        log = ledger.log()
        grown = _grown(ledger, log, may_amend=False)
        if grown.note == log.checkpoint:
            return grown.note
        with ledger.writing():
            if _save(ledger, log, grown):  # If not, another process has signed meanwhile.
                return grown.note


def sign_now(ledger: Ledger, *, may_amend: bool = False) -> str:
    """Sign inside the caller's transaction, so that its entries never exist unsigned."""
    log = ledger.log()
    _save(ledger, log, grown := _grown(ledger, log, may_amend))
    return grown.note


def _start_log(ledger: Ledger) -> None:
    origin = f"provevi.invalid/{os.urandom(12).hex()}"  # It names no person or machine.
    first = Signer(origin, random_key(ledger.home.signing_key))
    ledger.db.execute(
        "INSERT INTO logs (verifier_key, size, checkpoint, peaks, inode) VALUES (?, 0, ?, ?, ?)",
        (first.verifier.text, first.sign(Checkpoint(origin, 0, Tree().root)), b"", ledger.inode),
    )


def _grown(ledger: Ledger, log: Log, may_amend: bool) -> _Grown:
    """The tree grows from the last checkpoint, so an edit below that gets no fresh signature."""
    try:
        last = Verifier.from_text(log.verifier_key).open(log.checkpoint)
    except InvalidNote as error:
        raise CannotSign(f"its last checkpoint is damaged, as {error}") from error
    tree = Tree.from_bytes(last.size, log.peaks)
    if last.size == log.size:
        return _Grown(log.checkpoint, tree, {})
    if not tree.has_root(last.root):
        raise CannotSign("its tree doesn't match its last checkpoint")
    subtrees = {}
    for encoded in ledger.headers(log, last.size, log.size):
        if header.kind(encoded) in header.AMENDMENTS and not may_amend:
            raise CannotSign("it holds an erasure that provevi didn't make")
        leaf = merkle.leaf_hash(encoded)
        if tree.size % SUBTREE == SUBTREE - 1:
            subtrees[tree.size // SUBTREE] = tree.subtree_with(leaf)
        tree.append(leaf)
    if tree.size != log.size:
        raise CannotSign("entries are missing")
    note = signer(ledger, log).sign(Checkpoint(last.origin, log.size, tree.root))
    return _Grown(note, tree, subtrees)


def _save(ledger: Ledger, log: Log, grown: _Grown) -> bool:
    ledger.db.execute(
        "UPDATE logs SET checkpoint = ?, peaks = ? WHERE id = ? AND checkpoint = ?",
        (grown.note, b"".join(grown.tree.peaks), log.id, log.checkpoint),
    )
    if (is_saved := bool(ledger.db.changes())) and grown.subtrees:
        proofs.keep_subtrees(ledger, log, grown.subtrees)
    return is_saved
