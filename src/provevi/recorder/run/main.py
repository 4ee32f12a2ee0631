"""Run a command and record it. Unless it is strict, no fault here keeps it from running."""

import os
import shlex
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NoReturn

from provevi import clock, config, losses
from provevi.capture.run import folders
from provevi.errors import ProveviError, WrongCall
from provevi.home import Home, RunHome
from provevi.model.runs import RunRecord, TraceContext
from provevi.recorder.run import child, environment, shim
from provevi.recorder.run.preparation import Doors, Prepared, prepare
from provevi.recorder.run.sending import Sending

if TYPE_CHECKING:
    from provevi.recorder.run.objective import Hold

FINISH_SECONDS = 30
ANCHOR_SECONDS = 5
SYNC_SECONDS = 30
SYNC_SECONDS_WITH_RECORDER = 2  # That sends the rest, so a hub that is away costs a run little.
CUT_SHORT = "Recording is cut short. The recorder, or the next command, adds the rest."

Say = Callable[[str], None]


def run(
    store: Home,
    command: Sequence[str],
    recorded: bool,
    sending: Sending,
    say: Say,
    strict: bool = False,
    objective: str | None = None,
) -> NoReturn:
    """End this process as the command has ended."""
    environment.leave_run(os.environ)  # In a run within a run, the inner one takes over.
    if strict and (not recorded or os.environ.get(environment.OFF_VARIABLE)):
        raise WrongCall(f"--strict goes with neither --no-trace nor {environment.OFF_VARIABLE}.")
    if recorded and os.environ.get(environment.OFF_VARIABLE):
        say(f"This run is off the record, since {environment.OFF_VARIABLE} is set.")
        recorded = False
    trace = TraceContext.below(os.environ.get("TRACEPARENT", ""), os.environ.get("TRACESTATE", ""))
    home = RunHome(store.path, trace.span_id)
    prepared = _prepare(home, command, trace if recorded else None, say, strict)
    text = os.fsencode(shlex.join(command)).decode(errors="replace")
    hold = _hold(home, objective, say) if objective else None
    record = RunRecord(trace, text, clock.now_ms())
    try:
        started = _start(command, prepared, say)
    except OSError as error:
        say(f"{command[0]}: {error.strerror}.")
        if hold:
            hold.release(child.status_of(error))
        folders.remove(home)
        child.end_with(child.status_of(error))
    worker = prepared and _Worker(home, prepared.doors, record if recorded else None, sending)
    if hold:
        hold.keep()
    status = started.wait()
    record.exit_status, record.ended_ms = 128 - status if status < 0 else status, clock.now_ms()
    if hold:
        hold.release(record.exit_status)
    if worker and (outcome := worker.finish()):
        say(outcome)
    for note in sending.notes:
        say(note)
    if (recorded or hold) and store.membership.exists():
        _sync(store, say)
    if worker and recorded and store.may_have_anchors():
        anchoring = threading.Thread(target=_anchor, args=(store, say), daemon=True)
        anchoring.start()
        child.wait_for(anchoring, ANCHOR_SECONDS + 1)
    child.end_with(status)


def _hold(home: RunHome, objective: str, say: Say) -> "Hold":
    from provevi.recorder.run.objective import Hold  # Other runs start without the ledger.

    return Hold(home, objective, say)


def _anchor(store: Home, say: Say) -> None:
    try:
        from provevi.api import anchoring

        for note in anchoring.after_run(store, ANCHOR_SECONDS):
            say(note)
    except Exception as error:
        say(f"This run isn't anchored. {_cause(error)}")


def _sync(store: Home, say: Say) -> None:
    """A machine that is thrown away gets no later chance."""
    from provevi.capture import daemon

    lacks = "The hub may lack this run, until `provevi sync`."
    notes, has_recorder = [f"{lacks} It hasn't answered yet."], daemon.answers(store)

    def send() -> None:
        try:
            from provevi.api.store import Store
            from provevi.sync import joining

            with Store(store) as opened:
                notes[:] = joining.sync(opened).notes
        except Exception as error:
            notes[:] = [f"{lacks} {_cause(error)}"]

    sending = threading.Thread(target=send, daemon=True)
    sending.start()
    child.wait_for(sending, SYNC_SECONDS_WITH_RECORDER if has_recorder else SYNC_SECONDS)
    for note in () if has_recorder else notes:
        say(note)


def _prepare(
    home: RunHome, command: Sequence[str], trace: TraceContext | None, say: Say, strict: bool
) -> Prepared | None:
    if not trace:
        os.environ[environment.OFF_VARIABLE] = "1"
    try:
        if not trace:
            return prepare(home, command, {environment.OFF_VARIABLE: "1"}, recorded=False)
        config.load_privacy(home.config)
        context = {"TRACEPARENT": trace.traceparent, "TRACESTATE": trace.state}
        return prepare(home, command, context, recorded=True, strict=strict)
    except Exception as error:
        folders.remove(home)
        if strict:
            raise ProveviError(f"This strict run doesn't start. {_cause(error)}") from error
        what = "isn't recorded" if trace else "may be recorded from its session files"
        say(f"This run {what}. {_cause(error)}")
        return None


def _start(command: Sequence[str], prepared: Prepared | None, say: Say) -> child.Child:
    if not prepared:
        return child.Child(command, os.environ)
    notes: Sequence[str] = ()
    if prepared.launch:
        command, notes = shim.arrange(prepared.launch, command, prepared.variables)
    for note in (*prepared.notes, *notes):
        say(note)
    return child.Child(command, prepared.variables)


class _Worker(threading.Thread):
    """It loads and runs the collector while the command starts, so that needn't wait."""

    def __init__(
        self, home: RunHome, doors: Doors, record: RunRecord | None, sending: Sending
    ) -> None:
        super().__init__(daemon=True)
        self._home, self._doors, self._record, self._sending = home, doors, record, sending
        self._ended = threading.Event()
        self._outcome = CUT_SHORT if record else None
        self.start()

    def run(self) -> None:
        try:
            from provevi.recorder.run.collector import Collector

            collector = Collector(self._home, self._doors, self._record, self._sending)
            sessions = collector.collect(self._ended)
            self._outcome = _summary(sessions) if self._record else None
        except Exception as error:
            if self._record:
                self._outcome = f"This run isn't recorded in full. {_cause(error)}"
                losses.note(self._home.path, "a run wasn't recorded in full")
            for door in filter(None, (self._doors.hooks, self._doors.telemetry)):
                door.close()  # The agent would wait at one that nobody answers.

    def finish(self) -> str | None:
        """Return what there is to tell."""
        self._ended.set()
        child.wait_for(self, FINISH_SECONDS)
        return self._outcome


def _summary(sessions: Sequence[tuple[str, str | None]]) -> str:
    named = ", ".join(f"{agent} {session}" for agent, session in sessions[:3])
    more = f" and {len(sessions) - 3} more" if len(sessions) > 3 else ""
    return f"Recorded {named}{more}." if sessions else "No session was recorded."


def _cause(error: Exception) -> str:
    if isinstance(error, ProveviError):
        return str(error)
    return f"The store can't be used: {error}. Run `provevi doctor`."
