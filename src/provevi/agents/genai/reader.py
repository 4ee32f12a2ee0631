"""Read one trace of one program: its spans, and the log records that carry their ids."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct, field

from provevi.agents.adapter import Reader
from provevi.agents.genai import content, conventions, logs, spans
from provevi.agents.genai.conventions import label, text
from provevi.agents.genai.sessions import Move, Sessions
from provevi.agents.genai.tree import FAILED, INSIDE, ROOTED, STATED, USAGE, Span, Standing, Tree
from provevi.model import otlp
from provevi.model.facts import PROMPT, Fact, SessionFact, summarise
from provevi.model.otlp import Json
from provevi.model.records import OBJECT, Record, parse
from provevi.model.runs import RUN

Facts = list[Fact | SessionFact]

REMOTE_PARENT = 0x200  # In a span's flags.


class Prompt(Struct, array_like=True, order=True):
    at_ms: int
    summary: str
    span: str


class Arrival(NamedTuple):
    name: str
    span: Span
    fact: Fact
    resource: Json


class KeptReader(Reader):
    """What has no trace id is kept, but is a part of no session's tree."""

    def read(self, record: Record) -> Facts:
        return []


class TraceReader(Reader, array_like=True):
    tree: Tree = field(default_factory=Tree)
    sessions: Sessions = field(default_factory=Sessions)
    prompt: Prompt | None = None  # The first of a model call, for a turn or a title without one.

    def read(self, record: Record) -> Facts:
        request = parse(OBJECT, record.data)
        self.sessions.trace = record.origin.source
        self.sessions.trace_is_used |= record.origin.session == record.origin.source
        arrivals = list(_arrivals(request))
        said = [] if arrivals else list(_log_arrivals(request))  # A record is of one signal.
        before, moves = self._add(_parents_first([*arrivals, *said]))
        if arrivals:
            self._adopt_process_session(arrivals[-1].resource, before)
        moves += self.sessions.settle(self.tree)

        facts: Facts = [move for move, _ in moves]
        for name, _, fact, _ in arrivals:
            facts.append(self._placed(fact, name))
        for name, span, fact, _ in said:
            fact.key, fact.session = self._key(span.parent), self.sessions.of(self.tree.spans[name])
            facts.append(fact)
        facts += self._restated(before, moves, {arrival.name for arrival in arrivals})
        facts += self._about_sessions(arrivals)
        self.tree.forget_oldest()
        return facts

    def _add(self, arrivals: Iterable[Arrival]) -> tuple[dict[str, Standing], list[Move]]:
        before: dict[str, Standing] = {}
        moves: list[Move] = []
        for name, span, fact, _ in arrivals:
            if name not in self.tree.spans:  # A retry may bring it again.
                moves += self.sessions.place(self.tree, name, span, fact)
                self.tree.add(name, span, before)
                if fact.texts and fact.texts[0][0] == "prompt" and span.role != "agent":
                    self._note_prompt(name, fact)
        return before, moves

    def _note_prompt(self, name: str, fact: Fact) -> None:
        at_ms = fact.started_ms or otlp.LAST_MS
        if not self.prompt or at_ms < self.prompt.at_ms:
            self.prompt = Prompt(at_ms, content.headline(fact.texts[0][1]), name)

    def _adopt_process_session(self, resource: Json, changed: Iterable[str]) -> None:
        """A resource's session is for GenAI work that has proved to have none above it."""
        if not self.sessions.first and (named := conventions.session(resource)):
            found = map(self.tree.spans.__getitem__, changed)
            if any(span.role != "other" and span.marks & ROOTED for span in found):
                self.sessions.first = named

    def _placed(self, fact: Fact, name: str) -> Fact:
        span = self.tree.spans[name]
        fact.kind, fact.key, fact.session = span.kind, self._key(name), self.sessions.of(span)
        fact.thread = span.thread and self._key(span.thread)
        if span.role == "tool" and not span.is_nested_call:
            fact.turn = span.parent and self._key(span.parent)
        else:
            fact.parent = span.parent and self._key(span.parent)
        if fact.kind == "subagent":
            fact.name, fact.summary = span.name or "subagent", fact.summary or span.purpose
        elif fact.kind == "turn":
            fact.name = span.name if span.marks & STATED else PROMPT
            fact.summary = fact.summary or self._take_prompt(name)
        elif span.marks & STATED and fact.name == RUN:
            fact.key += fact.session  # Only as a span is a run above its sessions' turns.
        return fact

    def _take_prompt(self, agent: str) -> str | None:
        """Return the start of the first prompt that a model got, if it is in this agent's work."""
        prompt = self.prompt
        if not prompt or agent not in self.tree.ancestors(prompt.span):
            return None
        self.prompt = None
        return prompt.summary

    def _restated(
        self, before: dict[str, Standing], moves: list[Move], stated: set[str]
    ) -> Iterator[Fact]:
        known = self.tree.spans
        changed = [name for name, standing in before.items() if known[name].standing != standing]
        # The index takes a prompt that it moves for a thread's task, so this gives its name back.
        changed += (name for _, moved in moves for name in moved if known[name].kind == "turn")
        for name in dict.fromkeys(changed):
            if name not in stated and known[name].role != "other":
                yield self._placed(Fact("event", "", ""), name)

    def _about_sessions(self, arrivals: list[Arrival]) -> Iterator[SessionFact]:
        latest = {
            fact.session: (fact, about) for _, _, fact, about in arrivals if not fact.incidental
        }
        for session, (fact, resource) in latest.items():
            about = SessionFact(
                session, fact.started_ms, version=label(resource, "service.version")
            )
            about.project = conventions.folder(resource)
            about.branch = label(resource, "vcs.ref.head.name", "provevi.branch")
            about.title = label(resource, "provevi.title")
            if about.version or about.project or about.branch or about.title:
                yield about
        if self.prompt and not self.sessions.first:
            call = self.tree.spans.get(self.prompt.span)
            if call and call.marks & (ROOTED | INSIDE) == ROOTED:  # It is in no turn.
                yield SessionFact(self.sessions.trace, title=self.prompt.summary)

    def _key(self, span: str | None) -> str:
        return f"{self.sessions.trace}:{span}"


def _arrivals(request: Json) -> Iterator[Arrival]:
    for resource, scope, found in otlp.groups(request, "traces"):
        about, is_own = otlp.attributes(resource.get("resource", {})), otlp.is_own(scope)
        for item in found:
            if name := otlp.identifier(item.get("spanId")):
                attributes = otlp.attributes(item)
                role = conventions.role(item, attributes)
                fact = spans.describe(item, attributes, role, is_own)
                yield Arrival(name, _span(item, attributes, role, fact, is_own), fact, about)


def _span(item: Json, attributes: Json, role: conventions.Role, fact: Fact, is_own: bool) -> Span:
    parent = otlp.identifier(item.get("parentSpanId"))
    span = Span(role, None if parent == item["spanId"] else parent)
    span.session = conventions.session(attributes)
    if not span.parent or (otlp.count(item.get("flags")) or 0) & REMOTE_PARENT:
        span.marks |= ROOTED
    if is_own and (kind := text(attributes, "provevi.activity.kind")):
        span.marks |= STATED | (INSIDE if kind == "subagent" else 0)
    if role == "model":
        span.marks |= FAILED if fact.status != "ok" else USAGE if fact.usage else 0
    elif role == "agent":
        span.name = fact.name
        span.purpose = summarise(text(attributes, "gen_ai.agent.description") or "") or None
    return span


def _log_arrivals(request: Json) -> Iterator[Arrival]:
    """Content stands in the tree as a child of its span, and so finds the same session."""
    records = (record for _, _, found in otlp.groups(request, "logs") for record in found)
    for name, session, texts in logs.texts(records):
        fact = Fact("model_call", "", "", supporting=True, incidental=True)
        fact.texts, fact.summary = tuple(texts.items()), summarise(texts.get("answer", "")) or None
        yield Arrival(f"{name}+", Span("other", name, session=session), fact, {})


def _parents_first(arrivals: list[Arrival]) -> Iterator[Arrival]:
    left = {arrival.name: arrival for arrival in arrivals}
    for arrival in arrivals:
        line, name = [], arrival.name
        while found := left.pop(name, None):
            line.append(found)
            name = found.span.parent or ""
        yield from reversed(line)
