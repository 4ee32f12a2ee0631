"""Checkpoints and proofs in the C2SP formats: signed-note, tlog-checkpoint and tlog-proof."""

import base64
import re
from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from provevi.errors import ProveviError
from provevi.ledger.merkle import HASH_BYTES

ED25519 = b"\1"


class InvalidNote(ProveviError):
    pass


class Checkpoint(NamedTuple):
    origin: str
    size: int
    root: bytes

    @property
    def text(self) -> str:
        return f"{self.origin}\n{self.size}\n{_encode(self.root)}\n"


class Verifier(NamedTuple):
    name: str
    public_key: bytes

    @classmethod
    def from_text(cls, text: str) -> "Verifier":
        match = re.fullmatch(r"([^+\s]+)\+([0-9a-f]{8})\+(\S+)", text.strip())
        key = _decode(match[3]) if match else b""
        if not match or len(key) != 33 or key[:1] != ED25519:
            raise InvalidNote("it isn't an Ed25519 verifier key, as `provevi key` prints one")
        verifier = cls(match[1], key[1:])
        if verifier.id.hex() != match[2]:
            raise InvalidNote("the key's id doesn't match the key")
        return verifier

    @property
    def id(self) -> bytes:
        return sha256(f"{self.name}\n".encode() + ED25519 + self.public_key).digest()[:4]

    @property
    def text(self) -> str:
        return f"{self.name}+{self.id.hex()}+{_encode(ED25519 + self.public_key)}"

    def open(self, note: str) -> Checkpoint:
        """Return the checkpoint in a note that this key signed. Other signers are ignored."""
        text, signatures = _split(note)
        ours = [sig[4:] for name, sig in signatures if (name, sig[:4]) == (self.name, self.id)]
        if not ours:
            raise InvalidNote(f"it isn't signed by the key of {self.name}")
        try:
            for signature in ours:
                Ed25519PublicKey.from_public_bytes(self.public_key).verify(signature, text.encode())
        except InvalidSignature:
            raise InvalidNote("its signature is wrong") from None
        return claimed_checkpoint(note)


class Signer:
    def __init__(self, name: str, seed: bytes) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(seed)
        self.verifier = Verifier(name, self._key.public_key().public_bytes_raw())

    def sign(self, checkpoint: Checkpoint) -> str:
        signature = self.verifier.id + self._key.sign(checkpoint.text.encode())
        return f"{checkpoint.text}\n— {self.verifier.name} {_encode(signature)}\n"


def claimed_checkpoint(note: str) -> Checkpoint:
    """Return what a note says, without checking who says it."""
    match = re.fullmatch(r"(.+)\n(0|[1-9][0-9]{0,18})\n(.+)\n(?:.+\n)*", _split(note)[0])
    if not match or len(root := _decode(match[3])) != HASH_BYTES:
        raise InvalidNote("it doesn't hold an origin, a size and a root hash")
    return Checkpoint(match[1], int(match[2]), root)


class Proof(NamedTuple):
    """That a leaf is in the tree of a checkpoint."""

    leaf_index: int
    hashes: Sequence[bytes]
    note: str

    @property
    def text(self) -> str:
        lines = ["c2sp.org/tlog-proof@v1", f"index {self.leaf_index}", *map(_encode, self.hashes)]
        return "\n".join([*lines, "", self.note])


def _split(note: str) -> tuple[str, list[tuple[str, bytes]]]:
    text, _, lines = note.rpartition("\n\n")
    well_formed = re.fullmatch(r"(?:— [^+\s]+ \S+\n)+", lines)
    if not text or not well_formed or re.search(r"[\0-\t\v-\x1f]", note):
        raise InvalidNote("it isn't a signed note, as `provevi checkpoint` prints one")
    signatures = [(name, _decode(value)) for name, value in re.findall(r"— (\S+) (\S+)\n", lines)]
    return text + "\n", signatures


def _encode(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _decode(text: str) -> bytes:
    try:
        data = base64.b64decode(text, validate=True)
    except ValueError:
        data = b""
    if _encode(data) != text:  # Python also takes spellings that the format forbids.
        raise InvalidNote("it holds broken base64")
    return data
