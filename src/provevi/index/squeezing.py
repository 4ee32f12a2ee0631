"""Compress an activity's claims, which are half of the index, at a microsecond or two each."""

import threading

import msgspec
import zstandard

from provevi.agents.registry import ADAPTERS

# A row is too short to repeat much of itself, so it refers to this. Any change is a new `VERSION`.
_NO_MORE = (False, (), (), (), None, False, None)
_COMMON = (
    ("rate_limit_primary_percent", "rate_limit_secondary_percent", "permission_mode"),
    ("subagent", "agent:", "prompt:", "turn", "prompt", "end_turn", "apply_patch", "exec_command"),
    ("claude-haiku-", "claude-opus-", "claude-sonnet-", "answer", "thinking"),
    (("model_call", "pending:"), "response:resp_", "tool:exec-", "tool:call_"),
    {"stop_reason": "tool_call", "response_id": "resp_"},
    (False, (), (), ("encrypted_reasoning",), None, False, None),
    ({"call_id": "call_", "approval_policy": "on-request"}, *_NO_MORE),
    (("tool_call", "tool:toolu_"), "message:msg_", "ok", "turn:"),
    ({"response_id": "msg_", "request_id": "req_", "stop_reason": "tool_use"}, *_NO_MORE),
    ((0, "input"), (0, "output")),
    [(agent, "file") for agent in sorted(ADAPTERS)],  # The index's version names these too.
)
# The start of a zstd dictionary: code tables, which spare each row its own. They suit any content.
# `compression.zstd.finalize_dict` gives them, from a sample of claims.
_CODES = bytes.fromhex(
    "37a430ec9df03069521070599b0330cc30c7d5c8f9e6d06d0f014a6cf1aa38aefd9fa28e9931dd99c930e63d1b"
    "d3ff7f6f752f3d7b882c25253966aea29892588444518a7e9f3237c98a483fadaee4f94c4424599d9981791c64"
    "07330128541c189492b20700000440421891ae95c827a5691800910100000c02028c528401061c040000008011"
    "0000000406468a406120a143a128086a0c8201a4a1201c037564f4000000010000000400000008000000"
)
_FORMAT = zstandard.FORMAT_ZSTD1_MAGICLESS


class _Codecs(threading.local):
    def __init__(self) -> None:
        common = zstandard.ZstdCompressionDict(_CODES + msgspec.msgpack.encode(_COMMON))
        parameters = zstandard.ZstdCompressionParameters.from_level(
            1, source_size=500, min_match=4, format=_FORMAT, write_dict_id=False
        )
        common.precompute_compress(compression_params=parameters)
        self.compressor = zstandard.ZstdCompressor(dict_data=common, compression_params=parameters)
        self.decompressor = zstandard.ZstdDecompressor(common, format=_FORMAT)


_codecs = _Codecs()


def squeeze(plain: bytes) -> bytes:
    return _codecs.compressor.compress(plain)


def restore(saved: bytes) -> bytes:
    try:
        return _codecs.decompressor.decompress(saved)
    except (zstandard.ZstdError, MemoryError) as error:
        raise msgspec.DecodeError(f"the claims are damaged ({error})") from error
