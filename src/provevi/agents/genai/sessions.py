"""Which session each span of a trace is in: the one that it names, or else its parent's.

A child comes before its parent, and a fact can't move alone. So a span whose session is unknown
goes under the trace's id, and that whole name joins the first session that the trace names. Once a
trace may hold a second one, such a span gets a stand-in name, which joins its parent's session.
"""

from collections.abc import Iterator

from msgspec import Struct

from provevi.agents.genai.tree import Span, Tree
from provevi.model.facts import Fact, SessionFact

Move = tuple[SessionFact, list[str]]  # With the spans that it moves.


class Sessions(Struct, array_like=True, omit_defaults=True):
    trace: str = ""
    first: str | None = None
    first_ends_ms: int | None = None  # What begins later may well be in another session.
    trace_is_used: bool = False  # As a session's name, which has not joined `first` yet.

    def of(self, span: Span) -> str:
        return span.session or self.first or self.trace

    def place(self, tree: Tree, name: str, span: Span, fact: Fact) -> Iterator[Move]:
        """Give a new span its session. It has the one that it names, if any."""
        waiting = [child for child in tree.children.get(name, ()) if self._waits(tree.spans[child])]
        if span.session:
            self._note(span, fact)
        elif parent := tree.spans.get(span.parent or ""):
            span.session = parent.session
        elif span.parent and self._is_doubtful(fact):
            span.session = tree.spans[waiting[0]].session if waiting else self._stand_in(span)
        self.trace_is_used |= not span.session and not self.first
        for child in waiting:
            if self._waits(found := tree.spans[child]) and found.session != span.session:
                move = SessionFact(self.of(found), part_of=self.of(span))
                self.trace_is_used |= move.part_of == self.trace
                yield move, _rename(tree, waiting, found.session, span.session)

    def settle(self, tree: Tree) -> Iterator[Move]:
        if self.trace_is_used and self.first:
            self.trace_is_used = False
            moved = [name for name, span in tree.spans.items() if not span.session]
            yield SessionFact(self.trace, part_of=self.first), moved

    def _note(self, span: Span, fact: Fact) -> None:
        self.first = self.first or span.session
        if span.session != self.first:
            self.first_ends_ms = 0
        elif span.role == "agent" and span.parent and self.first_ends_ms != 0:
            self.first_ends_ms = max(self.first_ends_ms or 0, fact.ended_ms or 0) or None

    def _is_doubtful(self, fact: Fact) -> bool:
        return self.first_ends_ms is not None and (fact.started_ms or 0) >= self.first_ends_ms

    def _stand_in(self, span: Span) -> str:
        return f"{self.trace}~{span.parent}"

    def _waits(self, span: Span) -> bool:
        return bool(span.session and span.session.startswith(f"{self.trace}~"))


def _rename(tree: Tree, tops: list[str], old: str | None, new: str | None) -> list[str]:
    renamed, todo = [], list(tops)
    while todo:
        if (span := tree.spans[name := todo.pop()]).session == old:
            span.session = new
            renamed.append(name)
            todo += tree.children.get(name, ())
    return renamed
