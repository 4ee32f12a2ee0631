"""Facts: what one record says about a session or an activity. Any field may be unknown."""

from collections.abc import Container
from typing import Literal

from msgspec import Struct

from provevi.model.signs import Sign

Kind = Literal["turn", "model_call", "tool_call", "subagent", "event"]
Status = Literal["ok", "error", "denied", "interrupted", "unfinished"]
Field = Literal["prompt", "answer", "input", "thinking", "output"]
Topic = Literal[
    "turns",
    "turn_ids",
    "model_calls",
    "response_ids",
    "tool_calls",
    "outer_calls",
    "failed_calls",
    "subagents",
]
Detail = str | int | float | bool

PROMPT = "prompt"  # The name of a turn that a person or a calling program started.
TASK = "task"  # The name of a turn that no person began.
PERMISSION_REQUEST = "permission_request"  # The name of the event of waiting for a person.
ASKED_MS = "asked_ms"  # A tool call's detail: when approval for it was requested,
DECIDED_MS = "decided_ms"  # when it was allowed or denied,
AGENT_DECISION = "agent_decision"  # and the agent's own word for that.
RETRIED_MS = "retried_ms"  # A model call's detail: when its last attempt began, if one had failed.
UNCLAIMED = "unclaimed_body"  # With this detail, a supporting fact is shown as such an event.
SOME_CALL = "tool:"  # The parent of a nested call, from a route that can't say which call it is.
OUTPUT_CUT = "output_cut"  # The gap of a tool call whose output the agent has shortened.
SUMMARY_CHARACTERS = 160

# Providers charge more once a prompt is longer than one of these. Usage is summed by band.
CONTEXT_BANDS = (0, 100_000, 128_000, 200_000, 256_000, 272_000, 512_000)
SUMMED = -1  # Stands for the band of calls that were reported only as a sum.


class Gap(Struct, frozen=True):
    """Something that a route can't report."""

    name: str
    text: str
    of_each: Kind | None = None  # Each such activity has it, unless another route closes it.


class Usage(Struct, array_like=True, gc=False):
    """The first four classes don't overlap. Unknown is None."""

    input_uncached: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    output: int | None = None
    reasoning: int | None = None  # A part of `output`.
    cache_write_1h: int | None = None  # A part of `cache_write`.
    web_searches: int | None = None
    fast: bool = False  # Served in the provider's dearer, faster mode.
    summed: bool = False  # Of an unknown number of calls, so it is neither counted nor priced.
    provisional: bool = False  # The output may have been counted before the response had ended.

    @property
    def is_known(self) -> bool:
        return not (self.input_uncached is self.cache_read is self.output is None)

    @property
    def is_whole(self) -> bool:
        return not (self.provisional or self.input_uncached is None or self.output is None)

    @property
    def context(self) -> int:
        return (self.input_uncached or 0) + (self.cache_read or 0) + (self.cache_write or 0)

    @property
    def context_band(self) -> int:
        """The largest of `CONTEXT_BANDS` that the prompt is longer than."""
        if self.summed:
            return SUMMED
        context = self.context
        return next((band for band in reversed(CONTEXT_BANDS) if context > band), 0)


class Fact(Struct, array_like=True, omit_defaults=True, gc=False):
    """A statement about one activity. Keys are the adapter's own, and unique for its agent."""

    kind: Kind
    key: str
    session: str
    name: str | None = None  # The model, the tool, the subagent's type, the sort of turn or event.
    started_ms: int | None = None
    ended_ms: int | None = None
    status: Status | None = None
    turn: str | None = None  # The key of the turn that it happened in.
    thread: str | None = None  # The key of the subagent that did it.
    parent: str | None = None  # The key of a closer parent than those two.
    summary: str | None = None
    usage: Usage | None = None
    details: dict[str, Detail] | None = None
    supporting: bool = False  # Adds to an activity, but doesn't show that there is one.
    aliases: tuple[str, ...] = ()  # Keys under which other records speak of the same thing.
    texts: tuple[tuple[Field, str], ...] = ()  # Must not depend on the reader's state.
    gaps: tuple[str, ...] = ()  # The names of the declared gaps that this record shows.
    # For a route without ids: it stands in until a better route tells of this in its session.
    unless_told: str | None = None  # A `Topic`, which colons may narrow to a part of the session.
    incidental: bool = False  # Shown in its session, but no sign that there is one.
    guest: str | None = None  # Set by the index: the visiting thread that it has moved from.

    def add(self, **details: Detail | None) -> None:
        """Add the details that have a value."""
        self.details = (self.details or {}) | known(**details)


class SessionFact(Struct, gc=False):
    session: str
    at_ms: int | None = None
    project: str | None = None
    version: str | None = None
    branch: str | None = None
    title: str | None = None
    titled_by_user: bool = False
    erased: bool = False  # These facts are all that is left of what it did.
    copied_from: str | None = None  # A session whose history this one repeats.
    pid: int | None = None
    process: Literal["started", "running", "ended"] | None = None  # The one that has it open.
    provider: str | None = None  # The agent's own name for the service that runs its model.
    servers: dict[str, str] | None = None  # For such names, the host with any port.
    tells: tuple[str, ...] = ()  # The topics that this source reports in full.
    # Some routes name only a thread. All that is said of `session` then belongs to this one,
    part_of: str | None = None
    thread: str | None = None  # and was done by the subagent with this key.
    sign: Sign | None = None  # For the audit. With this, `session` may be empty.
    # A thread may name no session, but only a meeting place that both can work out. It is then a
    # guest of the session whose invitation to that place is nearest to its visit, by `at_ms`.
    invites: tuple[str, ...] = ()
    visits: str | None = None


def summarise(text: str) -> str:
    """Return the start of a text, on one line."""
    line = " ".join(text[: 4 * SUMMARY_CHARACTERS].split())
    return line if len(line) <= SUMMARY_CHARACTERS else line[: SUMMARY_CHARACTERS - 1] + "…"


def known(**details: Detail | None) -> dict[str, Detail]:
    """Return the details that have a value, and one that a span can carry."""
    return {
        name: value
        for name, value in details.items()
        if value is not None and (type(value) is not int or abs(value) < 2**63)
    }


def strings_in(value: object, skip: Container[str] = ()) -> list[str]:
    """Return the strings in decoded JSON, in order, without the members named in `skip`."""
    found, stack = [], [value]
    while stack:
        item = stack.pop()
        if isinstance(item, str):
            found.append(item)
        elif isinstance(item, dict):
            stack += [member for name, member in reversed(item.items()) if name not in skip]
        elif isinstance(item, list):
            stack += reversed(item)
    return found
