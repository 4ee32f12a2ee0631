"""A batch as it travels: compressed, and signed as a whole by the key of its log."""

from hashlib import sha256
from typing import Annotated

import msgspec
import zstandard

from provevi.errors import TooLarge, WrongCall
from provevi.ledger.note import InvalidNote, Signer, Verifier
from provevi.limits import BATCH_BYTES, BATCH_ENTRIES, BATCH_KIN, MIB
from provevi.model.sync import Batch, Note, Share

MEDIA_TYPE = "application/vnd.provevi.batch"
_DAMAGE = (ValueError, RecursionError, msgspec.DecodeError, zstandard.ZstdError, InvalidNote)


class _Envelope(msgspec.Struct, array_like=True, forbid_unknown_fields=True):
    note: Note
    packed: bytes


class _Outline(msgspec.Struct):
    shares: Annotated[list[msgspec.Raw], msgspec.Meta(max_length=BATCH_ENTRIES)] = []


_outline = msgspec.msgpack.Decoder(_Outline).decode
_share = msgspec.msgpack.Decoder(Share).decode
_envelope = msgspec.msgpack.Decoder(_Envelope).decode
_batch = msgspec.msgpack.Decoder(Batch).decode


def encode(batch: Batch, signer: Signer) -> bytes:
    packed = zstandard.compress(msgspec.msgpack.encode(batch))
    return msgspec.msgpack.encode(_Envelope(signer.sign_text(_statement(packed)), packed))


def decode(data: bytes) -> tuple[Batch, Verifier]:
    try:
        envelope = _envelope(data)
        if (size := zstandard.frame_content_size(envelope.packed)) > BATCH_BYTES:
            raise TooLarge(f"A batch may unpack to at most {BATCH_BYTES // MIB} MiB.")
        if size <= 0:  # With a size, zstd unpacks no more than that.
            raise WrongCall("The batch doesn't state its size.")
        _check_counts(plain := zstandard.decompress(envelope.packed))
        batch = _batch(plain)
        key = Verifier.from_text(batch.key)
        if key.open_text(envelope.note) != _statement(envelope.packed):
            raise InvalidNote("its signature is of another batch")
    except _DAMAGE as error:
        raise WrongCall(f"The batch can't be read: {error}.") from None
    return batch, key


def _check_counts(plain: bytes) -> None:
    """One share at a time, as all of them could take gigabytes once they are decoded."""
    bodies = kin = 0
    for share in map(_share, _outline(plain).shares):
        bodies, kin = bodies + len(share.bodies), kin + len(share.kin)
        if bodies > BATCH_ENTRIES or kin > BATCH_KIN:
            raise TooLarge(
                f"A batch may hold at most {BATCH_ENTRIES:,} bodies, "
                f"and name at most {BATCH_KIN:,} related sessions."
            )


def _statement(packed: bytes) -> str:
    """With two lines, it can't pass for a checkpoint."""
    return f"provevi/batch/v1\n{sha256(packed).hexdigest()}\n"
