"""Grow a mirrored tree under the machine's checkpoint, and cosign that."""

from provevi import clock
from provevi.errors import WrongCall
from provevi.hub.mirror.flagging import Divergence
from provevi.hub.mirror.machines import Log, Mirror, cosigning_key
from provevi.ledger import header, merkle
from provevi.ledger.header import EntryKind
from provevi.ledger.merkle import Tree
from provevi.ledger.note import Checkpoint, InvalidNote, Verifier
from provevi.limits import BUNDLE_LOGS
from provevi.model.sync import Batch


def extend(mirror: Mirror, batch: Batch, key: Verifier) -> list[bytes]:
    """Return the leaf hash of each header."""
    signed = _opened(batch.checkpoint, key)
    held = mirror.checkpoints
    is_new = not mirror.logs or mirror.logs[-1].origin != key.name
    follows = _start_log(mirror, batch, key.name) if is_new else True
    log = mirror.logs[-1]
    successors = batch.headers[is_new and len(mirror.logs) > 1 :]
    if any(header.kind(each) == EntryKind.SUCCESSION for each in successors):
        raise WrongCall("Only the first entry of a later log may be a succession.")
    leaves = list(map(merkle.leaf_hash, batch.headers))
    for leaf in leaves:
        log.tree.append(leaf)
    if not (follows and is_under(log.tree, signed, batch.proof)):
        if not mirror.turn:
            raise WrongCall("The headers aren't those of the checkpoint. Run `provevi verify`.")
        earlier = held if is_new else held[:-1]
        raise Divergence(mirror.id, held, [*earlier, batch.checkpoint])
    mirror.db.execute(
        "UPDATE mirror_logs SET size = ?, peaks = ?, checkpoint = ?, proof = ? WHERE id = ?",
        (log.tree.size, b"".join(log.tree.peaks), batch.checkpoint, b"".join(batch.proof), log.id),
    )
    # Only the first machine to bring a log has it cosigned, or two might have forks of it.
    if leaves and log.tree.size == signed.size and log.is_first:
        cosigner = cosigning_key(mirror.ledger)
        mirror.cosigned = cosigner.cosign(batch.checkpoint, clock.now_ms() // 1000)
    return leaves


def is_under(tree: Tree, signed: Checkpoint, proof: list[bytes]) -> bool:
    if not tree.size:
        return not proof and (signed.size > 0 or signed.root == tree.root)
    return merkle.check_consistency(tree.size, signed.size, proof, tree.root, signed.root)


def _opened(note: str, key: Verifier) -> Checkpoint:
    try:
        signed = key.open(note)
    except InvalidNote as error:
        raise WrongCall(f"The checkpoint can't be trusted: {error}.") from None
    if signed.origin != key.name:
        raise WrongCall("The checkpoint is of another log.")
    return signed


def _start_log(mirror: Mirror, batch: Batch, origin: str) -> bool:
    """Return whether it names all that the hub has of the log before."""
    if any(log.origin == origin for log in mirror.logs) or len(mirror.logs) >= BUNDLE_LOGS:
        raise WrongCall("That log can't be continued.")
    follows = True
    if mirror.logs:
        if not batch.headers or header.kind(batch.headers[0]) != EntryKind.SUCCESSION:
            raise WrongCall("A later log must start with a succession.")
        before = mirror.logs[-1].tree
        follows = batch.headers[0].endswith(header.TREE.pack(before.size, before.root))
    known = mirror.db.execute("SELECT count(*) FROM mirror_logs WHERE origin = ?", (origin,)).get
    log = mirror.db.execute(
        "INSERT INTO mirror_logs (machine, origin, size, peaks, checkpoint, proof) "
        "VALUES (?, ?, 0, ?, '', ?) RETURNING id",
        (mirror.id, origin, b"", b""),
    ).get
    mirror.logs.append(Log(log, origin, Tree(), "", b"", is_first=not known))
    return follows
