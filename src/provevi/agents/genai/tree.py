"""The spans of one trace so far, and what each is by its place among the others.

Spans arrive in any order. What is known of one only grows, so each changes a few times at most,
and the outcome is the same whatever the order.
"""

from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from provevi import limits
from provevi.agents.genai.conventions import Role
from provevi.model.facts import Kind

Standing = tuple[Kind, str | None, bool]

MOST_DEPTH = 100  # Of a climb, which would otherwise not end in a cycle.

# From a span's ancestors:
ROOTED = 1  # All of them are here.
INSIDE = 2  # One is an agent or a tool.
IN_TOOL = 4  # The nearest GenAI one is a tool.
USAGE_ABOVE = 8  # A model call that it is a layer of has usage.
# From a model call's own span:
USAGE = 16
FAILED = 32
# From the layers below a model call:
WRAPS = 64
USAGE_BELOW = 128
# From provevi's exporter, which says what is a turn and what a subagent:
STATED = 256


class Span(Struct, array_like=True, omit_defaults=True, gc=False):
    role: Role
    parent: str | None = None
    marks: int = 0
    session: str | None = None  # The name that its facts were given under, if not the trace's id.
    thread: str | None = None  # The subagent that it is in.
    outer: str | None = None  # The model call that it is a layer of.
    name: str | None = None  # An agent's, and what that is for, in case it proves a subagent.
    purpose: str | None = None

    @property
    def kind(self) -> Kind:
        if self.role == "agent":
            return "subagent" if self.marks & INSIDE else "turn"
        if self.role == "model":
            return "model_call" if self._counts else "event"
        return "tool_call" if self.role == "tool" else "event"

    @property
    def _counts(self) -> bool:
        """Of the layers of one call, the innermost with usage counts, or else the innermost."""
        if self.marks & USAGE:
            return not self.marks & USAGE_BELOW
        return not self.marks & WRAPS and bool(self.marks & FAILED or not self.marks & USAGE_ABOVE)

    @property
    def is_nested_call(self) -> bool:
        return self.role == "tool" and bool(self.marks & IN_TOOL)

    @property
    def standing(self) -> Standing:
        """What its facts say of its place."""
        return self.kind, self.thread, self.is_nested_call


class Tree(Struct, array_like=True, dict=True):
    spans: dict[str, Span] = {}

    def __post_init__(self) -> None:
        self.children: dict[str | None, list[str]] = {}  # This isn't saved.
        for name, span in self.spans.items():
            self.children.setdefault(span.parent, []).append(name)

    def add(self, name: str, span: Span, before: dict[str, Standing]) -> None:
        """Note in `before` how each span stood that this may change."""
        self.children.setdefault(span.parent, []).append(name)
        self.spans[name] = span
        before[name] = span.standing
        self._inherit(span)
        todo = [name]
        while todo:
            if (changed := self.spans[name := todo.pop()]).role == "model":
                self._mark_outer_layers(changed, before)
            for child in self.children.get(name, ()):
                standing = self.spans[child].standing
                if self._inherit(self.spans[child]):
                    before.setdefault(child, standing)
                    todo.append(child)

    def ancestors(self, name: str) -> Iterator[str]:
        for _ in range(MOST_DEPTH):
            if not (span := self.spans.get(name)) or not span.parent:
                return
            yield (name := span.parent)

    def forget_oldest(self) -> None:
        if len(self.spans) > limits.TRACE_SPANS:
            oldest = sorted(self.spans, key=lambda name: self.spans[name].role == "agent")
            for name in islice(oldest, len(oldest) - limits.TRACE_SPANS * 3 // 4):
                del self.spans[name]
            self.__post_init__()

    def _inherit(self, span: Span) -> bool:
        if not span.parent or not (parent := self.spans.get(span.parent)):
            return False
        marks, thread, outer = parent.marks & (ROOTED | INSIDE), parent.thread, None
        if parent.role == "agent":
            marks, thread = marks | INSIDE, span.parent if marks & INSIDE else thread
        elif parent.role == "tool":
            marks |= INSIDE | IN_TOOL
        elif parent.role == "model":
            marks |= USAGE_ABOVE if parent.marks & (USAGE | USAGE_ABOVE) else 0
            outer = span.parent
        else:
            marks, outer = marks | parent.marks & (IN_TOOL | USAGE_ABOVE), parent.outer
        known = span.marks, span.thread, span.outer
        span.marks |= marks & ~INSIDE if span.marks & STATED else marks
        span.thread, span.outer = span.thread or thread, span.outer or outer
        return known != (span.marks, span.thread, span.outer)

    def _mark_outer_layers(self, span: Span, before: dict[str, Standing]) -> None:
        marks = WRAPS | (USAGE_BELOW if span.marks & (USAGE | USAGE_BELOW) else 0)
        while span.outer and (outer := self.spans.get(span.outer)) and marks & ~outer.marks:
            before.setdefault(span.outer, outer.standing)
            outer.marks |= marks
            span = outer
