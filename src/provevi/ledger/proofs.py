"""Prove that an entry is in a log, and that a log has only grown."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from provevi import database
from provevi.errors import NotFound, ProveviError
from provevi.ledger import merkle
from provevi.ledger.ledger import Ledger, Log
from provevi.ledger.merkle import SUBTREE
from provevi.ledger.note import Checkpoint, Proof, claimed_checkpoint


class Mismatch(ProveviError):
    """The entries aren't those that a checkpoint covers."""


def log_of(ledger: Ledger, seq: int) -> Log:
    logs = ledger.logs()
    for log in logs:
        if log.first_entry <= seq < log.end:
            return log
    raise NotFound(f"There is no entry {seq}: the ledger holds {logs[-1].end}, from 0.")


class Prover:
    """Gives proofs under a log's checkpoint, and none that it hasn't checked."""

    def __init__(self, ledger: Ledger, log: Log) -> None:
        self.log, self.checkpoint = log, claimed_checkpoint(log.checkpoint)
        self._ledger = ledger
        query = "SELECT number, CAST(root AS BLOB) FROM subtrees WHERE log = ?"
        self._start_from(dict(ledger.db.execute(query, (log.id,))))

    def inclusion(self, seq: int) -> Proof:
        index, (_, size, root) = seq - self.log.first_entry, self.checkpoint
        leaf = merkle.leaf_hash(self._ledger.header(seq) or b"")
        hashes = self._checked(
            lambda: merkle.prove_inclusion(index, size, self._root),
            lambda proof: merkle.check_inclusion(leaf, index, size, proof, root),
            "The entries don't match the log's checkpoint. Run `provevi verify`.",
        )
        return Proof(index, hashes, self.log.checkpoint)

    def consistency(self, old: Checkpoint) -> list[bytes]:
        """`old` is an earlier checkpoint of this log."""
        _, size, root = self.checkpoint
        if old.size == 0:
            return []
        return self._checked(
            lambda: self.consistency_from(old.size),
            lambda proof: merkle.check_consistency(old.size, size, proof, old.root, root),
            f"The log doesn't continue its checkpoint of {old.size:,} entries.",
        )

    def consistency_from(self, old_size: int) -> list[bytes]:
        """This one is unchecked, for a witness that tells only the size that it has."""
        return merkle.prove_consistency(old_size, self.checkpoint.size, self._root)

    def _checked(
        self, make: Callable[[], list[bytes]], holds: Callable[[list[bytes]], bool], fault: str
    ) -> list[bytes]:
        if holds(proof := make()):
            return proof
        self._start_from({})  # It may be only the cache that is wrong.
        if holds(proof := make()):
            return proof
        raise Mismatch(fault)

    def _root(self, start: int, stop: int) -> bytes:
        if (start, stop) not in self._known:
            whole = self._subtrees[start // SUBTREE : stop // SUBTREE] * (stop - start >= SUBTREE)
            rest = start + SUBTREE * len(whole)
            parts = [*whole, self._root_of_leaves(rest, stop)] if rest < stop else whole
            self._known[start, stop] = merkle.root_of(parts)
        return self._known[start, stop]

    def _root_of_leaves(self, start: int, stop: int) -> bytes:
        return merkle.root_of(map(merkle.leaf_hash, self._ledger.headers(self.log, start, stop)))

    def _start_from(self, kept: dict[int, bytes]) -> None:
        numbers = range(self.checkpoint.size // SUBTREE)
        lacking = (number for number in numbers if number not in kept)
        new = {n: self._root_of_leaves(n * SUBTREE, (n + 1) * SUBTREE) for n in lacking}
        self._subtrees = list(map((kept | new).__getitem__, numbers))
        self._known: dict[tuple[int, int], bytes] = {}
        if new and not self._ledger.db.in_transaction:
            with suppress(database.Busy, database.DatabaseError), self._ledger.writing(100):
                keep_subtrees(self._ledger, self.log, new)


def keep_subtrees(ledger: Ledger, log: Log, roots: Mapping[int, bytes]) -> None:
    rows = [(log.id, number, root) for number, root in roots.items()]
    ledger.db.executemany(database.upsert("subtrees", ["log", "number"], ["root"]), rows)
