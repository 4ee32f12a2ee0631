"""A batch as it travels: compressed, and signed as a whole by the key of its log."""

from hashlib import sha256

import msgspec
import zstandard

from provevi.errors import TooLarge, WrongCall
from provevi.ledger.note import InvalidNote, Signer, Verifier
from provevi.limits import MIB
from provevi.model.sync import BATCH_BYTES, BATCH_ENTRIES, Batch, Note

MEDIA_TYPE = "application/vnd.provevi.batch"


class _Envelope(msgspec.Struct, array_like=True, forbid_unknown_fields=True):
    note: Note
    packed: bytes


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
        batch = _batch(zstandard.decompress(envelope.packed))
        key = Verifier.from_text(batch.key)
        if key.open_text(envelope.note) != _statement(envelope.packed):
            raise InvalidNote("its signature is of another batch")
    except (ValueError, RecursionError, zstandard.ZstdError, InvalidNote) as error:
        raise WrongCall(f"The batch can't be read: {error}.") from None
    if sum(len(share.bodies) for share in batch.shares) > BATCH_ENTRIES:
        raise TooLarge(f"A batch may hold at most {BATCH_ENTRIES:,} bodies.")
    return batch, key


def _statement(packed: bytes) -> str:
    """With two lines, it can't pass for a checkpoint."""
    return f"provevi/batch/v1\n{sha256(packed).hexdigest()}\n"
