"""Refuse a request that is small on the wire but huge in memory, before that memory is taken.

An empty span is two bytes of protobuf, and about two hundred once it is parsed.
"""

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Any

from provevi import limits
from provevi.errors import TooLarge, WrongCall
from provevi.limits import MIB
from provevi.model import json_size
from provevi.model.otlp import LEVELS, Json, Signal

if TYPE_CHECKING:
    from google.protobuf.descriptor import Descriptor

SMALL_BYTES = MIB  # A request up to this size is soon dealt with, whatever it holds.

_ESCAPED = bytes(set(range(32)) - set(b"\b\t\n\f\r"))  # In JSON, each is six bytes.


def check_json(data: bytes) -> None:
    if json_size.holds_over(data, limits.OTLP_VALUES):
        raise _too_many(limits.OTLP_VALUES, "values")


def check_json_items(request: Json, signal: Signal) -> None:
    """The request's shape hasn't been checked yet."""
    level: list[Any] = [request]
    for name in LEVELS[signal]:
        lists = (holder.get(name) for holder in level if isinstance(holder, dict))
        level = _flattened([found for found in lists if isinstance(found, list)], name)


def check_protobuf(data: bytes, descriptor: "Descriptor") -> None:
    if len(data) <= min(SMALL_BYTES, limits.OTLP_VALUES):
        return
    check_stored(6 * len(data) - 5 * len(data.translate(None, _ESCAPED)))
    try:
        _walk(data, 0, len(data), descriptor, limits.OTLP_VALUES, 0)
    except (IndexError, ValueError) as error:
        raise WrongCall("The body isn't valid protobuf: it is cut, or nested too deep.") from error


def check_protobuf_items(message: Any) -> None:
    level = [message]
    for number in (1, 2, 2):  # The fields that hold the resources, the scopes and the rest.
        if level:
            field = level[0].DESCRIPTOR.fields_by_number[number]
            level = _flattened([getattr(holder, field.name) for holder in level], field.json_name)


def check_stored(size: int) -> None:
    if size > limits.RECORD_BYTES:
        most = limits.RECORD_BYTES // MIB
        raise TooLarge(f"The request would be over {most} MiB as stored. Send smaller batches.")


def _flattened(lists: Iterable[Any], name: str) -> list[Any]:
    if sum(map(len, lists)) > limits.OTLP_ITEMS:
        raise _too_many(limits.OTLP_ITEMS, name)
    return [item for found in lists for item in found]


def _walk(data: bytes, at: int, end: int, message: "Descriptor", left: int, depth: int) -> int:
    """Return how many values may still follow a message. See protobuf.dev, "Encoding"."""
    if depth > 2 * limits.OTLP_DEPTH:  # The parser refuses it sooner.
        raise ValueError
    messages, packed = _fields(message)
    while at < end:
        tag, at = (data[at], at + 1) if data[at] < 0x80 else _varint(data, at)
        left -= 1
        wire_type = tag & 7
        if wire_type == 2:
            length, at = (data[at], at + 1) if data[at] < 0x80 else _varint(data, at)
            if inner := messages.get(tag >> 3):
                left = _walk(data, at, at + length, inner, left - 1, depth + 1)
            elif tag >> 3 in packed:
                left -= length // packed[tag >> 3]
            at += length
        elif wire_type == 0:
            at = _varint(data, at)[1]
        else:
            at += 8 if wire_type == 1 else 4 if wire_type == 5 else 0
        if left < 0:
            raise _too_many(limits.OTLP_VALUES, "values")
    if at > end:
        raise ValueError
    return left


def _varint(data: bytes, at: int) -> tuple[int, int]:
    number = 0
    for shift in range(0, 70, 7):
        number, at = number | (data[at] & 0x7F) << shift, at + 1
        if data[at - 1] < 0x80:
            return number, at
    raise ValueError


@cache
def _fields(message: "Descriptor") -> tuple[dict[int, Any], dict[int, int]]:
    """Return the types of the fields that are messages, and the least size of each number."""
    messages, numbers = {}, {}
    for field in message.fields:
        if field.message_type:
            messages[field.number] = field.message_type
        elif field.cpp_type != field.CPPTYPE_STRING:
            numbers[field.number] = (
                8 if field.type in (field.TYPE_DOUBLE, field.TYPE_FIXED64) else 1
            )
    return messages, numbers


def _too_many(most: int, what: str) -> TooLarge:
    return TooLarge(f"The request holds over {most:,} {what}. Send smaller batches.")
