"""What a model saw at one call, in terms that are the same for every provider."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from provevi.model.views import Tokens

# "captured": the body as it was sent. "rebuilt": all that the model read, put together from the
# agent's records. "partial": some of it, and `lacks` says what is missing.
Source = Literal["captured", "rebuilt", "partial"]
PartKind = Literal[
    "system",  # The system prompt.
    "tool",  # A tool's definition.
    "instructions",  # A file of the user's or the project's, such as AGENTS.md.
    "notice",  # What the agent itself adds: the environment, a reminder.
    "summary",  # What a compaction left of the conversation.
    "prompt",
    "thinking",
    "answer",
    "tool_call",
    "tool_result",
    "media",
    "other",
]
# "held": the previous request's start was kept, and read from the cache. "broke": it was changed.
# "missed": it was kept as far as can be seen, and yet not read. "unknown": no usage says.
CacheState = Literal["held", "broke", "missed", "unknown"]


class Part(Struct, kw_only=True, gc=False):
    number: int  # From 1, in the order in which the model reads.
    kind: PartKind
    name: str  # The tool or the file, or else empty.
    summary: str  # One line.
    text: str  # Whole.
    estimated_tokens: int
    is_new: bool = False  # The previous request didn't have it.
    is_cache_point: bool = False  # The request asks for all up to here to be cached.
    activity: str | None = None  # The tool call that it is, or is the result of.


class Share(Struct):
    """All the parts of one kind."""

    kind: PartKind
    parts: int
    estimated_tokens: int


class Setting(Struct):
    """A parameter that has changed. Values are JSON, and None if it wasn't sent."""

    name: str
    before: str | None
    after: str | None


class Cache(Struct, kw_only=True):
    state: CacheState
    broke_at: int | None  # The number of the first part that differs from the previous request.
    estimated_kept_tokens: int  # Of the previous request, before that point.
    previous_tokens: int | None  # The previous call's real input.
    read_tokens: int | None  # What this call really read from the cache.
    explanation: str


class Changes(Struct, kw_only=True):
    previous: str  # The thread's last call before this one that didn't fail.
    compacted: bool  # A compaction lies between the two.
    added: list[int]  # The numbers of the new parts.
    dropped: list[Part]  # As the previous call numbered and estimated them.
    settings: list[Setting]
    cache: Cache


class Context(Struct, kw_only=True):
    activity: str  # The model call. For an agent that reports none, the activity asked about.
    session: str
    agent: str
    model: str | None
    at: datetime | None
    status: str
    purpose: str | None  # Set for a call beside the conversation, such as one for a title.
    chosen: str | None  # Why this call, if something else was asked for.
    source: Source
    lacks: list[str]  # What the model saw, or the request held, that isn't here.
    notes: list[str]  # What else to know about how it was put together.
    tokens: Tokens | None  # The call's real usage.
    input_tokens: int | None  # All of its input, cached or not.
    is_scaled: bool  # The estimates add up to `input_tokens`. Otherwise they go by size alone.
    unexplained_tokens: int  # Of `input_tokens`, what a partial request doesn't account for.
    shares: list[Share]  # Largest first.
    parts: list[Part]  # In order.
    changes: Changes | None  # None for a thread's first call.
    request: dict[str, Any]  # In the provider's format, where the agent's records are.
