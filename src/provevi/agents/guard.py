"""Stand between provevi and another package's adapter, so that its faults stay its own."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from types import FunctionType
from typing import Annotated, Any, NoReturn
from zlib import crc32

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from provevi.agents import faults
from provevi.agents.adapter import Adapter, HookContext, Maturity, Reader, SessionFile
from provevi.agents.muting import muted
from provevi.agents.promises import Promises
from provevi.agents.requests import Purpose
from provevi.agents.streams import Splitter
from provevi.errors import ProveviError, Unreadable
from provevi.model.edits import Action
from provevi.model.facts import DECIDED_MS, RETRIED_MS, Fact, Gap, SessionFact
from provevi.model.launches import Launch
from provevi.model.plans import Plan, Review, Scope, Wiring
from provevi.model.records import UNATTRIBUTED, Record, Route

# Going on without their answer could record what is excluded, or keep what is to be erased.
INDISPENSABLE = ("working_folders", "parents_in", "parents_in_command", "unhasher")
LATEST_MS = 10**13  # In 2286. A time in microseconds is far beyond it.
LARGEST_COUNT = 10**12

_ID = rf"^(?!(otel|provevi|{UNATTRIBUTED})$)[a-z][a-z0-9-]{{0,39}}\Z"
_METHODS = {
    name: method
    for name, method in vars(Adapter).items()
    if isinstance(method, FunctionType) and not name.startswith("_") and name != "reader"
}


class AdapterFault(ProveviError, OSError):
    """It is met like a file that can't be read: reported, and tried again later."""


class TimeOutOfRange(ValueError):
    pass


class CountOutOfRange(ValueError):
    pass


class Declarations(Struct):
    id: Annotated[str, msgspec.Meta(pattern=_ID)]
    title: str
    version: int
    provider: str
    providers: dict[str, str]
    variables: tuple[str, ...]
    identity_fields: tuple[str, ...]
    reports: dict[Route, str]
    gaps: dict[Route, tuple[Gap, ...]]
    promises: Promises
    maturity: Maturity
    tested_against: str
    cumulative_usage: tuple[Route, ...]
    redeliverable_hooks: tuple[str, ...]
    purposes: dict[str, Purpose]
    failed_edits: tuple[str, ...]
    resume_command: tuple[str, ...]


class Guarded(Adapter):
    """A method that raises, or returns the wrong type, answers as `Adapter`'s own does."""

    id, title, version = "", "", 0
    reports: Mapping[Route, str] = {}

    def __init__(self, adapter: Adapter, package: str | None = None) -> None:
        """Raise if what it declares is wrong."""
        self._adapter, self.package = adapter, package
        self.faults: list[str] = []
        vars(self).update(asdict(msgspec.convert(adapter, Declarations, from_attributes=True)))
        self.version = crc32(f"{package} {self.version}".encode())  # An upgrade rebuilds indexes.
        fires = self._guard("fires_hook", self.promises.fires_hook, lambda call: False)
        self.promises = replace(self.promises, fires_hook=fires)
        self._readers = cache(self._reader)
        for name, method in _METHODS.items():
            instead = None if name in INDISPENSABLE else partial(method, self)
            setattr(self, name, self._guard(name, partial(self._call, name), instead))

    def reader(self, format: str) -> type[Reader]:
        with muted():
            return self._readers(format)

    def _reader(self, format: str) -> type[Reader]:
        def refuse(*arguments: object) -> NoReturn:
            raise Unreadable(f"the adapter for {self.id} failed")

        def read(reader: Reader, record: Record) -> list[Fact | SessionFact]:
            try:
                with muted():
                    return list(map(_checked, kind.read(reader, record)))
            except Unreadable:
                raise
            except (Exception, SystemExit) as error:
                self._note("read", error)
                refuse()

        try:
            kind = self._adapter.reader(format)
            msgspec.msgpack.decode(msgspec.msgpack.encode(kind()), type=kind)  # As the index will.
            return type(kind.__name__, (kind,), {"read": read})
        except (Exception, SystemExit) as error:
            self._note("reader", error)
            return type("Failed", (Reader,), {"read": refuse})

    def _call(self, name: str, *arguments: Any, **named: Any) -> Any:
        if name == "plans":
            return self._plans(*arguments, **named)
        found = getattr(self._adapter, name)(*arguments, **named)
        expected = _METHODS[name].__annotations__["return"]
        if getattr(expected, "__origin__", None) is Iterator:
            return self._each(name, lambda: found)
        if name == "unhasher":
            return found and self._guard(name, found)
        if name == "splitter":
            return found and self._splitter(found)
        if name == "launch":
            return self._launch(found)
        if name == "edits":
            return list(map(_checked, found))
        if name in ("ruling", "request"):  # As they are, their fields would pass unseen.
            found = msgspec.to_builtins(found)
        found = msgspec.convert(found, expected)
        if isinstance(found, SessionFile) and (frames := found.frames):
            return replace(
                found, frames=lambda file: self._each("frames", lambda: frames(file), True)
            )
        return _checked(found) if isinstance(found, HookContext | SessionFile) else found

    def _plans(
        self,
        wiring: Wiring,
        scope: Scope,
        project: Path,
        events: Sequence[str] = (),
        keep_days: int | None = None,
    ) -> list[Plan]:
        """An adapter needn't repeat the defaults."""
        return list(map(self._plan, self._adapter.plans(wiring, scope, project, events, keep_days)))

    def _plan(self, plan: Plan) -> Plan:
        if plan.agent != self.id:
            raise ValueError("a plan for another agent")
        return replace(plan, review=self._guard("review", plan.review, lambda seen: Review()))

    def _launch(self, launch: Launch) -> Launch:
        start = launch.start and self._guard("start", launch.start, lambda words: None)
        return replace(launch, start=start)

    def _splitter(self, splitter: Splitter) -> Splitter:
        sort, held = splitter.sort, splitter.held
        vars(splitter)["sort"] = self._guard(
            "sort", lambda line: [*sort(line)], lambda line: [line]
        )
        vars(splitter)["held"] = self._guard("held", lambda: [*held()], tuple)
        return splitter

    def _guard(
        self, name: str, call: Callable[..., Any], instead: Callable[..., Any] | None = None
    ) -> Callable[..., Any]:
        def guarded(*arguments: Any, **named: Any) -> Any:
            try:
                with muted():
                    return call(*arguments, **named)
            except (Exception, SystemExit) as error:
                fault = self._note(name, error)
                if instead is None:
                    raise fault from error
            return instead(*arguments, **named)

        return guarded

    def _each(
        self, name: str, items: Callable[[], Iterable[Any]], indispensable: bool = False
    ) -> Iterator[Any]:
        try:
            with muted():
                rest = iter(items())
            while True:
                with muted():
                    step = list(islice(rest, 1))
                if not step:
                    return
                yield from step
        except (Exception, SystemExit) as error:
            fault = self._note(name, error)
            if indispensable:
                raise fault from error

    def _note(self, name: str, error: BaseException) -> AdapterFault:
        """The error's message is left out, as it may quote what was to be recorded."""
        what = f"{type(error).__name__} in `{name}`, {_place(error)}"
        fault = AdapterFault(message := f"The adapter for {self.id} failed: {what}.")
        fault.strerror = message
        faults.note(self.id, what)
        if what not in self.faults:
            self.faults.append(what)
            with suppress(OSError, ValueError):
                print(f"provevi: {message}", file=sys.stderr)
        return fault


def _checked(found: Any) -> Any:
    """Nothing else checks the fields of a struct that Python code has made."""
    if not isinstance(found, Fact | SessionFact | HookContext | SessionFile | Action):
        raise TypeError
    fields = msgspec.structs.astuple(found) if isinstance(found, Fact) else asdict(found)
    found = msgspec.convert(fields, type(found))
    times: list[Any] = [found.at_ms] if isinstance(found, SessionFact) else []
    counts: list[Any] = [found.pid] if isinstance(found, SessionFact) else []
    if isinstance(found, Fact):
        details = found.details or {}
        times += [found.started_ms, found.ended_ms, *map(details.get, (DECIDED_MS, RETRIED_MS))]
        counts += msgspec.structs.astuple(found.usage) if found.usage else ()
    if not all(0 <= (time or 0) <= LATEST_MS for time in times):
        raise TimeOutOfRange
    if not all(0 <= (count or 0) <= LARGEST_COUNT for count in counts):
        raise CountOutOfRange
    return found


def _place(error: BaseException) -> str:
    """Return the first line outside this module that the error has passed through."""
    step = error.__traceback__
    while step and step.tb_frame.f_code.co_filename == __file__:
        step = step.tb_next
    if not step:
        return "with a wrong signature or result"
    return f"at {os.path.basename(step.tb_frame.f_code.co_filename)}:{step.tb_lineno}"
