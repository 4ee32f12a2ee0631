"""Number the parts of a request, and share out the call's real input among them."""

from collections import Counter
from collections.abc import Hashable, Mapping
from itertools import accumulate, pairwise
from typing import NamedTuple

from provevi.agents.requests import Block, Request
from provevi.model.context import Part, PartKind, Share
from provevi.model.facts import Usage, summarise

BYTES_PER_TOKEN = 4


class Window(NamedTuple):
    request: Request
    usage: Usage | None
    input_tokens: int | None
    is_scaled: bool
    parts: list[Part]
    identities: list[Hashable]  # Equal for parts that the model can't tell apart.


def measure(request: Request, usage: Usage | None, activities: Mapping[str, str]) -> Window:
    """A partial request isn't scaled up, since what it lacks takes room too."""
    real = (usage.context or None) if usage and not usage.summed else None
    sizes = list(map(_size, request.blocks))
    is_scaled = bool(real and sum(sizes) and (request.source != "partial" or sum(sizes) > real))
    calls = {block.call: block for block in request.blocks if block.kind == "tool_call"}
    estimates = scaled(sizes, real) if real and is_scaled else sizes
    parts = []
    for number, (block, tokens) in enumerate(zip(request.blocks, estimates, strict=True), 1):
        told = calls.get(block.call, block) if block.call else block  # A result goes by its call.
        part = Part(
            number=number,
            kind=block.kind,
            name=told.name,
            summary=summarise(told.summary or told.text),
            text=block.text,
            estimated_tokens=tokens,
            is_cache_point=block.is_cache_point,
            activity=activities.get(block.call or ""),
        )
        parts.append(part)
    identities: list[Hashable] = [
        (block.kind, block.name, block.call, block.identity or block.text)
        for block in request.blocks
    ]
    return Window(request, usage, real, is_scaled, parts, identities)


def scaled(sizes: list[int], total: int) -> list[int]:
    """Rounding the running sum makes the parts add up exactly."""
    whole = sum(sizes)
    edges = ((2 * edge * total + whole) // (2 * whole) for edge in accumulate(sizes, initial=0))
    return [end - start for start, end in pairwise(edges)]


def shares(parts: list[Part]) -> list[Share]:
    counts, tokens = Counter(part.kind for part in parts), Counter[PartKind]()
    for part in parts:
        tokens[part.kind] += part.estimated_tokens
    return [Share(kind, counts[kind], total) for kind, total in tokens.most_common()]


def _size(block: Block) -> int:
    if block.tokens is not None:
        return block.tokens
    size = len(block.text) if block.text.isascii() else len(block.text.encode(errors="replace"))
    return -(-size // BYTES_PER_TOKEN)
