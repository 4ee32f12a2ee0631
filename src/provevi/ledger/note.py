"""The C2SP formats: signed-note, tlog-checkpoint, tlog-cosignature and tlog-proof."""

import base64
import re
from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from provevi import limits
from provevi.errors import ProveviError
from provevi.ledger.merkle import HASH_BYTES

ED25519, COSIGNING_ED25519 = b"\1", b"\4"
LAST_SECOND = 253_402_300_799  # Of the year 9999.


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
        what = "an Ed25519 verifier key, as `provevi key` prints one"
        return cls(*_read_key(text, ED25519, what))

    @property
    def id(self) -> bytes:
        return _key_id(self.name, ED25519 + self.public_key)

    @property
    def text(self) -> str:
        return _key_text(self.name, ED25519 + self.public_key)

    def open(self, note: str) -> Checkpoint:
        """Return the checkpoint in a note that this key signed. Other signers are ignored."""
        self.open_text(note)
        return claimed_checkpoint(note)

    def open_text(self, note: str) -> str:
        text, ours = _signed_by(self.name, self.id, note)
        if not ours:
            raise InvalidNote(f"it isn't signed by the key of {self.name}")
        for signature in ours:
            _check(self.public_key, signature, text)
        return text


class Cosigner(NamedTuple):
    """A witness's key."""

    name: str
    public_key: bytes

    @classmethod
    def from_text(cls, text: str) -> "Cosigner":
        what = "a witness's Ed25519 cosigning key, of the form NAME+ID+KEY"
        return cls(*_read_key(text, COSIGNING_ED25519, what))

    @property
    def id(self) -> bytes:
        return _key_id(self.name, COSIGNING_ED25519 + self.public_key)

    @property
    def text(self) -> str:
        return _key_text(self.name, COSIGNING_ED25519 + self.public_key)

    def cosigned_at_ms(self, note: str) -> int | None:
        """Return None if the note has no line of this witness, and raise for a false one."""
        text, ours = _signed_by(self.name, self.id, note)
        times = [int.from_bytes(line[:8]) for line in ours]
        for seconds, line in zip(times, ours, strict=True):
            _check(self.public_key, line[8:], f"cosignature/v1\ntime {seconds}\n{text}")
            if seconds > LAST_SECOND:
                raise InvalidNote("its time is no date")
        return min(times) * 1000 if times else None


class Signer:
    def __init__(self, name: str, seed: bytes) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(seed)
        self.verifier = Verifier(name, self._key.public_key().public_bytes_raw())

    def sign(self, checkpoint: Checkpoint) -> str:
        return self.sign_text(checkpoint.text)

    def sign_text(self, text: str) -> str:
        signature = self.verifier.id + self._key.sign(text.encode())
        return f"{text}\n— {self.verifier.name} {_encode(signature)}\n"


class CosigningKey:
    def __init__(self, name: str, seed: bytes) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(seed)
        self.cosigner = Cosigner(name, self._key.public_key().public_bytes_raw())

    def cosign(self, note: str, seconds: int) -> str:
        message = f"cosignature/v1\ntime {seconds}\n".encode() + signed_text(note)
        line = self.cosigner.id + seconds.to_bytes(8) + self._key.sign(message)
        return f"{note}— {self.cosigner.name} {_encode(line)}\n"


def claimed_checkpoint(note: str) -> Checkpoint:
    """Return what a note says, without checking who says it."""
    match = re.fullmatch(r"(.+)\n(0|[1-9][0-9]{0,18})\n(.+)\n(?:.+\n)*", _split(note)[0])
    if not match or len(root := _decode(match[3])) != HASH_BYTES:
        raise InvalidNote("it doesn't hold an origin, a size and a root hash")
    return Checkpoint(match[1], int(match[2]), root)


def signed_text(note: str) -> bytes:
    """Return the part of a note that stays the same when a signature is added."""
    return _split(note)[0].encode()


def witness_request(old_size: int, hashes: Sequence[bytes], note: str) -> bytes:
    return "\n".join([f"old {old_size}", *map(_encode, hashes), "", note]).encode()


class Proof(NamedTuple):
    """That a leaf is in the tree of a checkpoint."""

    leaf_index: int
    hashes: Sequence[bytes]
    note: str

    @classmethod
    def from_text(cls, text: str) -> "Proof":
        start = r"c2sp\.org/tlog-proof@v1\nindex (0|[1-9][0-9]{0,18})\n((?:\S+\n){0,63})\n"
        if not (match := re.match(start, text)):
            raise InvalidNote("it isn't a proof, as `provevi prove` prints one")
        return cls(int(match[1]), list(map(_decode, match[2].split())), text[match.end() :])

    @property
    def text(self) -> str:
        lines = ["c2sp.org/tlog-proof@v1", f"index {self.leaf_index}", *map(_encode, self.hashes)]
        return "\n".join([*lines, "", self.note])


def _read_key(text: str, kind: bytes, what: str) -> tuple[str, bytes]:
    match = re.fullmatch(r"([^+\s\ud800-\udfff]+)\+([0-9a-f]{8})\+(\S+)", text.strip())
    key = _decode(match[3]) if match else b""
    if not match or len(key) != 33 or key[:1] != kind:
        raise InvalidNote(f"it isn't {what}")
    if _key_id(match[1], key).hex() != match[2]:
        raise InvalidNote("the key's id doesn't match the key")
    return match[1], key[1:]


def _key_id(name: str, key: bytes) -> bytes:
    return sha256(f"{name}\n".encode() + key).digest()[:4]


def _key_text(name: str, key: bytes) -> str:
    return f"{name}+{_key_id(name, key).hex()}+{_encode(key)}"


def _signed_by(name: str, key_id: bytes, note: str) -> tuple[str, list[bytes]]:
    text, signatures = _split(note)
    return text, [line[4:] for signer, line in signatures if (signer, line[:4]) == (name, key_id)]


def _check(public_key: bytes, signature: bytes, text: str) -> None:
    try:
        Ed25519PublicKey.from_public_bytes(public_key).verify(signature, text.encode())
    except InvalidSignature:
        raise InvalidNote("its signature is wrong") from None


def _split(note: str) -> tuple[str, list[tuple[str, bytes]]]:
    text, _, lines = note.rpartition("\n\n")
    well_formed = re.fullmatch(rf"(?:— [^+\s]+ \S+\n){{1,{limits.NOTE_SIGNATURES}}}", lines)
    if not text or not well_formed or re.search(r"[\0-\t\v-\x1f\ud800-\udfff]", note):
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
