"""The Merkle tree of RFC 6962, section 2.1. Proofs run from the bottom up."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import sha256

HASH_BYTES = 32
SUBTREE_HEIGHT = 8
SUBTREE = 1 << SUBTREE_HEIGHT  # The root of each run of so many leaves is kept, for proofs.

Root = Callable[[int, int], bytes]  # Gives the root of the leaves from one index up to another.


def leaf_hash(entry: bytes) -> bytes:
    return sha256(b"\0" + entry).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


class Tree:
    """All that is needed to append: the root of one perfect subtree for each set bit of `size`."""

    def __init__(self, size: int = 0, peaks: Sequence[bytes] = ()) -> None:
        self.size = size
        self.peaks = list(peaks)

    @classmethod
    def from_bytes(cls, size: int, peaks: bytes) -> "Tree":
        return cls(size, [peaks[at : at + HASH_BYTES] for at in range(0, len(peaks), HASH_BYTES)])

    def has_root(self, root: bytes) -> bool:
        return len(self.peaks) == self.size.bit_count() and self.root == root

    def append(self, leaf: bytes) -> None:
        carry = self.size
        while carry & 1:
            leaf = node_hash(self.peaks.pop(), leaf)
            carry >>= 1
        self.peaks.append(leaf)
        self.size += 1

    def subtree_with(self, leaf: bytes) -> bytes:
        """Return the root of the run of `SUBTREE` leaves that lacks only this one."""
        return Tree(SUBTREE, [*self.peaks[-SUBTREE_HEIGHT:], leaf]).root

    @property
    def root(self) -> bytes:
        if not self.peaks:
            return sha256().digest()
        root = self.peaks[-1]
        for peak in reversed(self.peaks[:-1]):
            root = node_hash(peak, root)
        return root


def root_of(leaves: Iterable[bytes]) -> bytes:
    tree = Tree()
    for leaf in leaves:
        tree.append(leaf)
    return tree.root


def prove_inclusion(index: int, size: int, root: Root) -> list[bytes]:
    proof, start, stop = [], 0, size
    while stop - start > 1:
        middle = _middle(start, stop)
        proof.append(root(middle, stop) if index < middle else root(start, middle))
        start, stop = (start, middle) if index < middle else (middle, stop)
    return proof[::-1]


def prove_consistency(old_size: int, size: int, root: Root) -> list[bytes]:
    proof, start, stop = [], 0, size
    while 0 < old_size < stop:
        middle = _middle(start, stop)
        proof.append(root(middle, stop) if old_size <= middle else root(start, middle))
        start, stop = (start, middle) if old_size <= middle else (middle, stop)
    if start:  # Otherwise this is the whole old tree, whose root the verifier has.
        proof.append(root(start, stop))
    return proof[::-1]


def check_inclusion(
    leaf: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes
) -> bool:
    if not 0 <= index < size or not _are_hashes(leaf, root, *proof):
        return False
    sides = list(_on_the_left(index, size - 1))
    if len(sides) != len(proof):
        return False
    for left, sibling in zip(sides, proof, strict=True):
        leaf = node_hash(sibling, leaf) if left else node_hash(leaf, sibling)
    return leaf == root


def check_consistency(
    old_size: int, size: int, proof: Sequence[bytes], old_root: bytes, root: bytes
) -> bool:
    if not 0 < old_size <= size or not _are_hashes(old_root, root, *proof):
        return False
    if old_size == size:
        return not proof and old_root == root
    hashes = [old_root, *proof] if old_size.bit_count() == 1 else list(proof)
    shift = (old_size & -old_size).bit_length() - 1
    sides = list(_on_the_left((old_size - 1) >> shift, (size - 1) >> shift))
    if len(hashes) != len(sides) + 1:
        return False
    old = new = hashes[0]
    for left, sibling in zip(sides, hashes[1:], strict=True):
        if left:
            old, new = node_hash(sibling, old), node_hash(sibling, new)
        else:
            new = node_hash(new, sibling)
    return (old, new) == (old_root, root)


def _middle(start: int, stop: int) -> int:
    return start + (1 << (stop - start - 1).bit_length() - 1)


def _on_the_left(index: int, last: int) -> Iterator[bool]:
    """For each sibling on the way up from a node, tell whether it is the left child."""
    while last > 0:
        if index & 1 or index < last:
            yield bool(index & 1)
        index, last = index >> 1, last >> 1


def _are_hashes(*values: bytes) -> bool:
    return all(len(value) == HASH_BYTES for value in values)
