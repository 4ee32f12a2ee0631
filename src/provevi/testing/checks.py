"""The contract. Each check yields the ways in which an adapter breaks it."""

import json
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Any

from msgspec.structs import replace

from provevi.agents.adapter import Adapter, Reader
from provevi.agents.guard import Guarded
from provevi.errors import Unreadable
from provevi.model.facts import Fact, strings_in
from provevi.model.records import Route
from provevi.model.views import SessionTree, to_json
from provevi.testing.inputs import Files, Hook, Input, Telemetry
from provevi.testing.replay import START_MS, Outcome, replay

SHORTEST_SECRET = 8  # A shorter text may be in a span by chance.
BAD_PAYLOADS = (b"", b"\xff\0", b"null", b"[]", b"{}")


class ContractBroken(AssertionError):
    """Each of its `problems` starts with the name of a check."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


def check(
    adapter: Adapter,
    inputs: Sequence[Input],
    *,
    total_tokens: int | None = None,
    private: Sequence[str] = (),
) -> list[dict[str, Any]]:
    """Raise `ContractBroken`, or return each session as `provevi show --json` prints it.

    `total_tokens` is what the agent really used. `private` names more texts that no span may hold.
    """
    try:
        guarded = Guarded(adapter)
    except ValueError as error:
        raise ContractBroken([f"capabilities: {error}"]) from error
    inputs = list(_timed(inputs))
    outcome = replay(guarded, inputs)
    checks = {
        "reading": _reading(guarded, inputs, outcome),
        "capabilities": _capabilities(guarded, inputs, outcome),
        "usage": _usage(guarded, outcome, total_tokens),
        "keys": _keys(guarded, outcome),
        "redelivery": _redelivery(guarded, inputs, outcome),
        "reordering": _reordering(guarded, inputs, outcome),
        "omit": _omit(outcome, private),
        "faults": guarded.faults,  # Last, so that it has those of every replay.
    }
    if problems := [f"{name}: {what}" for name, found in checks.items() for what in found]:
        raise ContractBroken(list(dict.fromkeys(problems)))
    return [json.loads(to_json(session)) for session in outcome.sessions]


def _timed(inputs: Sequence[Input]) -> Iterator[Input]:
    at_ms = START_MS
    for each in inputs:
        if isinstance(each, Hook):
            each = replace(each, at_ms=(at_ms := each.at_ms or at_ms + 1000))
        yield each


def _reading(adapter: Adapter, inputs: Sequence[Input], outcome: Outcome) -> Iterator[str]:
    yield from outcome.complaints
    if not outcome.sessions:
        yield "the input gave no session"
    for origin in (record.origin for record in outcome.records):
        if origin.agent != adapter.id:
            yield f"a record on the {origin.route} route was filed as {origin.agent}"
    cut = [each.payload[: len(each.payload) // 2] for each in inputs if isinstance(each, Hook)]
    for payload in (*BAD_PAYLOADS, *cut):
        adapter.hook_context(payload)  # The guard notes a fault.


def _capabilities(adapter: Adapter, inputs: Sequence[Input], outcome: Outcome) -> Iterator[str]:
    used = {record.origin.route for record in outcome.records}
    for route in sorted({*used, *adapter.gaps, *adapter.cumulative_usage} - {*adapter.reports}):
        yield f"`reports` lacks the {route} route"
    # A raw body comes through a folder in the store, for which there is no input.
    for route in sorted({*adapter.reports} - used - {"body"}):
        yield f"`reports` has the {route} route, but no input took it"
    events = {each.event for each in inputs if isinstance(each, Hook)}
    for event in sorted({*adapter.redeliverable_hooks} - events):
        yield f"`redeliverable_hooks` has {event}, but the input doesn't"
    if adapter.maturity != "experimental" and not adapter.tested_against:
        yield f"a {adapter.maturity} adapter must say what it was `tested_against`"
    for route, fact in _facts(adapter, outcome):
        for name in sorted({*fact.gaps} - {gap.name for gap in adapter.gaps.get(route, ())}):
            yield f"`gaps` lacks {name} on the {route} route"


def _facts(adapter: Adapter, outcome: Outcome) -> Iterator[tuple[Route, Fact]]:
    readers: dict[tuple[str, str], Reader] = {}
    for record in outcome.records:
        if (origin := record.origin).agent == adapter.id and not origin.marker:
            new = adapter.reader(origin.format)()
            try:
                facts = readers.setdefault((origin.format, origin.source), new).read(record)
            except Unreadable:
                continue
            yield from ((origin.route, fact) for fact in facts if isinstance(fact, Fact))


def _keys(adapter: Adapter, outcome: Outcome) -> Iterator[str]:
    for (_, one), (_, again) in zip(
        _facts(adapter, outcome), _facts(adapter, outcome), strict=False
    ):
        if (one.key, one.session, one.aliases) != (again.key, again.session, again.aliases):
            yield f"a {one.kind} gets another key each time that it is read"


def _usage(adapter: Adapter, outcome: Outcome, total_tokens: int | None) -> Iterator[str]:
    if total_tokens is None and adapter.cumulative_usage:
        yield "pass `total_tokens`, to show that running totals aren't added up"
    elif total_tokens not in (None, outcome.tokens):
        yield f"{outcome.tokens} tokens were counted, not {total_tokens}"
    for used in filter(None, (fact.usage for _, fact in _facts(adapter, outcome))):
        for part, whole in (("reasoning", "output"), ("cache_write_1h", "cache_write")):
            if (limit := getattr(used, whole)) is not None and (getattr(used, part) or 0) > limit:
                yield f"`{part}` is above `{whole}`, of which it is a part"


def _redelivery(adapter: Adapter, inputs: Sequence[Input], outcome: Outcome) -> Iterator[str]:
    """A second copy comes at once, and a third after all else."""
    with tempfile.TemporaryDirectory() as folder:
        twice: list[Input] = []
        late: list[Input] = []
        last_ms = max((each.at_ms or 0 for each in inputs if isinstance(each, Hook)), default=0)
        for number, each in enumerate(inputs):
            twice.append(each)
            if isinstance(each, Files):
                late.append(Files(_copy(Path(each.path), Path(folder, str(number)))))
            elif isinstance(each, Telemetry):
                late.append(each)
            elif isinstance(each, Hook) and each.event in adapter.redeliverable_hooks:
                twice.append(each)
                late.append(replace(each, at_ms=last_ms + 1000 * (number + 1)))
        yield from _differences(outcome, replay(adapter, [*twice, *late]), timed=False)


def _copy(path: Path, parent: Path) -> Path:
    """The folders above are kept, as a file may be known by them."""
    copy = parent.joinpath(*path.resolve().parts[1:])
    copy.parent.mkdir(parents=True)
    (shutil.copytree if path.is_dir() else shutil.copy)(path, copy)
    return copy


def _reordering(adapter: Adapter, inputs: Sequence[Input], outcome: Outcome) -> Iterator[str]:
    """Hooks keep their order, as telemetry does. All else may come before, between or after."""
    for order in (inputs[::-1], Random(0).sample(inputs, len(inputs))):
        queues: dict[type, Iterator[Input]] = {
            kind: iter([each for each in inputs if type(each) is kind])
            for kind in (Hook, Telemetry)
        }
        mixed = [next(queues[type(each)]) if type(each) in queues else each for each in order]
        yield from _differences(outcome, replay(adapter, mixed, stepwise=True), timed=True)


def _differences(expected: Outcome, found: Outcome, timed: bool) -> Iterator[str]:
    before, after = (Counter(_lines(each.sessions, timed)) for each in (expected, found))
    for verb, lines in (("lost", before - after), ("gained", after - before)):
        if lines:
            yield f"the result {verb} {lines.total()}, first {next(iter(lines))[:400]}"


def _lines(sessions: list[SessionTree], timed: bool) -> Iterator[str]:
    for tree in sessions:
        session, paths = tree.session, dict[str | None, str]()
        for each in tree.activities:
            paths[each.id] = path = (
                f"{paths.get(each.parent, session.id)} > {each.kind} {each.name}"
            )
            times = f" {each.started_at} to {each.ended_at}" if timed else ""
            texts = sorted((each.content or {}).items())
            yield f"{path} [{each.status}]{times} {each.summary!r} {each.tokens} {texts}"
        yield f"{session.id} in {session.project}, {session.title!r}, {session.tokens}"


def _omit(outcome: Outcome, private: Sequence[str]) -> Iterator[str]:
    texts = {tree.session.title or "" for tree in outcome.sessions}
    for tree in outcome.sessions:
        texts.add(tree.session.project or "")
        texts.update(text for each in tree.activities for text in (each.content or {}).values())
    secrets = [*private, *sorted(text for text in texts if len(text) >= SHORTEST_SECRET)]
    for sent in sorted(set(strings_in(json.loads(outcome.spans)))):
        is_phrase = " " in sent and len(sent) >= SHORTEST_SECRET
        if any(text in sent or (is_phrase and sent in text) for text in secrets):
            yield f"a span holds {sent[:200]!r}"
