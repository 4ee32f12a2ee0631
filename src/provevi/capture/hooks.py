"""Turn what the hook client sends into a delivery, in the recorder or on the client's slow path."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from provevi import losses
from provevi.agents.adapter import HookContext
from provevi.agents.registry import ADAPTERS
from provevi.capture import daemon, run_notes, spool
from provevi.capture.gate import Gate, cause_of
from provevi.capture.spool import Delivery
from provevi.home import Home, RunHome
from provevi.model.records import UNATTRIBUTED, Caller, Origin, Record
from provevi.model.runs import TraceContext
from provevi.privacy.places import Places

HEAD_FIELDS = 7


class Firing(NamedTuple):
    id: bytes
    at_ms: int
    pid: int | None
    full_bytes: int
    sent_bytes: int
    agent: str
    client: str  # The path of the program that sent it.
    payload: bytes
    run: str = ""  # The id of the `provevi run` in which it fired.
    role: str = ""  # There, which of provevi's hooks it is; or "off", if off the record.
    variables: Mapping[str, str] = {}  # Those of the agent's that name its model's host or a trace.

    @classmethod
    def from_message(cls, message: bytes) -> "Firing":
        """Raise ValueError if even the head is incomplete."""
        *head, payload = message.split(b"\0", HEAD_FIELDS)
        label, at_ms, pid, full, sent, agent, client = (field.decode() for field in head)
        delivery, run, role, *pairs = *label.split(" "), "", ""
        process = int(pid) if pid.isdigit() and len(pid) < 10 else None
        return cls(
            bytes.fromhex(delivery),
            int(at_ms),
            process,
            int(full),
            int(sent),
            agent,
            client,
            payload,
            run,
            role,
            {name: value for name, _, value in (pair.partition("=") for pair in pairs) if value},
        )

    def context(self) -> HookContext:
        adapter = ADAPTERS.get(self.agent)
        return adapter.hook_context(self.payload) if adapter else HookContext(foreign=True)


def keep_out(home: Home, firing: Firing) -> bool:
    """Return whether it is off the record. That holds even while the config is broken."""
    if firing.role != "off":
        return False
    context = firing.context()
    for session in filter(None, (context.session, context.thread)):
        Places(home, ()).keep_out(session)
    return True


def admit(gate: Gate, firing: Firing) -> tuple[Delivery | None, HookContext]:
    context = firing.context()
    folders = [context.folder] if context.folder else []
    allowed = gate.places.allows(context.session, folders)
    if context.session and context.thread:
        gate.places.inherit(context.thread, context.session)
        gate.places.allows(context.thread, folders)
    if not firing.payload.strip() or not allowed:
        return None, context
    origin = Origin(
        UNATTRIBUTED if context.foreign else firing.agent,
        "hook",
        "hook",
        context.session or "",
        context.session,
        received_ms=firing.at_ms,
        pid=firing.pid,
        full_bytes=firing.full_bytes if firing.full_bytes > firing.sent_bytes else None,
    )
    if not firing.run and (parent := firing.variables.get("TRACEPARENT")):
        trace = TraceContext.below(parent, gate.clean_name(firing.variables.get("TRACESTATE", "")))
        origin.caller = (
            Caller(trace.trace_id, trace.parent_span_id, trace.state)
            if trace.parent_span_id
            else None
        )
    if context.starts:
        origin.servers = _servers(gate, firing)
    delivery = firing.id
    if isinstance(home := gate.home, RunHome):
        run_notes.note_files(home, context.files)
        hook = f"{firing.role} {firing.client}"
        delivery = run_notes.event_id(home, hook, firing.id, firing.payload)
    return Delivery(delivery, [gate.clean(Record(origin, firing.payload))]), context


def _servers(gate: Gate, firing: Firing) -> dict[str, str] | None:
    """No route says where a model runs. Only hosts are kept, as a URL can hold a credential."""
    servers = {}
    for provider, url in ADAPTERS[firing.agent].model_urls(firing.variables).items():
        with suppress(ValueError):
            if (parts := urlsplit(url)).hostname and parts.port != 0:  # A wrong port raises.
                servers[provider] = gate.clean_name(parts.netloc.rpartition("@")[2])
    return servers or None


def take_slowly(folder: str, message: bytes, waiters: list[int], named: bool) -> None:
    """Spool a firing, release those who wait for that by closing `waiters`, start the recorder.

    A store that is `named` by a registered hook, which alone sends a pid, has once existed.
    """
    home = Home(Path(folder))
    try:
        firing = Firing.from_message(message)
        if keep_out(home, firing):
            return
        if firing.run:
            home = RunHome(home.path, firing.run)
        elif named and firing.pid and not home.signing_key.exists() and not home.ledger.exists():
            home.create()
            losses.note(home.path, "the store was deleted, and was started anew")
        if delivery := admit(Gate(home), firing)[0]:
            spool.put(home, delivery)
    except Exception as error:
        losses.note(home.path, f"a hook event was lost ({cause_of(error)})")
        return
    finally:
        for descriptor in waiters:
            os.close(descriptor)
    if not firing.run and not home.stopped.exists():
        with suppress(Exception):
            daemon.start(home, patient=False)
