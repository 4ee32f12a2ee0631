"""Turn what the hook client sends into a delivery, in the recorder or on the client's slow path."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace

from provevi import losses
from provevi.agents.adapter import HookContext
from provevi.agents.registry import ADAPTERS
from provevi.capture import attribution, daemon, hosts, intake, spool
from provevi.capture.gate import Gate, cause_of
from provevi.capture.run import notes
from provevi.capture.spool import Delivery
from provevi.home import Home, RunHome
from provevi.model.records import UNATTRIBUTED, Caller, Origin, Record
from provevi.model.runs import OFF_VARIABLE, TraceContext
from provevi.privacy.places import Places

HEAD_FIELDS = 7
# What the client is told. The second stands for "dealt with, but not on disk in full".
ON_DISK, LEFT_OUT, FAILED = b"1", b"2", b"0"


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
    event: str = ""  # If the hook's command names it.

    @classmethod
    def from_message(cls, message: bytes) -> "Firing":
        """Raise ValueError if even the head is incomplete or wrong."""
        *head, payload = message.split(b"\0", HEAD_FIELDS)
        label, at_ms, pid, full, sent, agent, client = (field.decode() for field in head)
        delivery, run, role, *pairs = *label.split(" "), "", ""
        agent, _, event = agent.partition(":")
        process = int(pid) if pid.isdigit() and len(pid) < 10 else None
        if not 0 <= int(sent) <= int(full) < 2**62:
            raise ValueError("the sizes are wrong")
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
            event,
        )

    @property
    def is_cut(self) -> bool:
        return self.full_bytes > self.sent_bytes

    def attributed(self) -> tuple["Firing", HookContext]:
        """Return it under the agent whose payload it is, which may not be the one it names."""
        if not (adapter := attribution.owner(self.agent, self.payload)):
            return self._replace(agent=UNATTRIBUTED), HookContext(foreign=True)
        context = adapter.hook_context(self.payload)
        return self._replace(agent=UNATTRIBUTED if context.foreign else adapter.id), context


def keep_out(home: Home, firing: Firing) -> bool:
    """Return whether it is off the record. That holds even while the config is broken."""
    if firing.role != "off":
        return False
    context, host = firing.attributed()[1], hosts.told(firing.variables)
    own = context.session or (host.session if host else None)
    for session in filter(None, (own, context.thread)):
        Places(home, ()).keep_out(session)
    return True


def admit(gate: Gate, firing: Firing) -> tuple[Delivery | None, HookContext]:
    firing, context = firing.attributed()
    folders = [folder for folder in (context.folder, *context.other_folders) if folder]
    if host := hosts.told(firing.variables):
        context = hosts.place(gate.places, host, context)
    if context.foreign:
        firing = firing._replace(agent=UNATTRIBUTED)
        context = replace(context, starts=False, alone=False)
    if (context.starts or context.alone) and gate.places.may_refuse:
        from provevi.capture import forks

        forks.trace_start(gate.places, ADAPTERS[firing.agent], context, firing.pid)
    allowed = gate.places.allows(context.session, folders)
    if isinstance(gate.home, RunHome) and allowed is not False:  # They may yet name a parent.
        notes.note_files(gate.home, context.files)
    if context.session and context.thread:
        gate.places.inherit(context.thread, context.session)
        gate.places.allows(context.thread, folders)
    if not firing.payload.strip() or not allowed:
        return None, context
    origin = Origin(
        firing.agent,
        "hook",
        "hook",
        context.session or "",
        context.session,
        gate.clean_name(firing.event) if firing.event else None,
        received_ms=firing.at_ms,
        pid=firing.pid,
        full_bytes=firing.full_bytes if firing.is_cut else None,
        repeats=context.repeats,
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
    delivery, home, pledges = firing.id, gate.home, []
    if host:
        pledges = hosts.pledges(home, origin, host, firing.payload)
        origin.host = hosts.cleaned(gate, host)
        if origin.session and origin.session == host.session:
            origin.source = origin.session = origin.host.session or ""
    if (host and host.delivery) or context.is_unique:
        delivery = hosts.delivery_id(home, origin, host, firing.payload)
    elif isinstance(home, RunHome):
        hook = f"{firing.role} {firing.client}"
        delivery = notes.event_id(home, hook, firing.id, firing.payload)
    return Delivery(delivery, [gate.clean(Record(origin, firing.payload))], pledges), context


def _servers(gate: Gate, firing: Firing) -> dict[str, str] | None:
    """No route says where a model runs. Only hosts are kept, as a URL can hold a credential."""
    servers = {}
    for provider, url in ADAPTERS[firing.agent].model_urls(firing.variables).items():
        with suppress(ValueError):
            if (parts := urlsplit(url)).hostname and parts.port != 0:  # A wrong port raises.
                servers[provider] = gate.clean_name(parts.netloc.rpartition("@")[2])
    return servers or None


def take_slowly(folder: str, message: bytes, client: int, locks: list[int], named: bool) -> None:
    """Spool a firing, answer `client` with `ON_DISK` or why not, unlock, and start the recorder."""
    home, wants_recorder = Home(Path(folder)), False
    try:
        firing = Firing.from_message(message)
        answer = _spool(home, firing, named)
        wants_recorder = not firing.run and firing.role != "off"
    except Exception as error:
        losses.note(home.path, f"a hook event was lost ({cause_of(error)})")
        answer = f"{home.path}: {cause_of(error)}".encode(errors="replace")
    with suppress(BrokenPipeError):  # It hasn't waited.
        os.write(client, answer)
    for descriptor in (client, *locks):
        os.close(descriptor)
    if wants_recorder and not home.stopped.exists():
        with suppress(Exception):
            daemon.start(home, patient=False)


def _spool(home: Home, firing: Firing, named: bool) -> bytes:
    """A store that is `named` by a registered hook, which alone sends a pid, has once existed."""
    if keep_out(home, firing):
        return f"{OFF_VARIABLE} is set, as by `provevi run --no-trace`".encode()
    if firing.run:
        home = RunHome(home.path, firing.run)
    elif named and firing.pid and not home.signing_key.exists() and not home.ledger.exists():
        home.create()
        losses.note(home.path, "the store was deleted, and was started anew")
    if not firing.payload.strip():
        return b"the hook was given nothing"
    home.create()
    with intake.passing(home):
        if delivery := admit(Gate(home), firing)[0]:
            spool.put(home, delivery)
    if not delivery:
        return b"the session has been in an excluded folder or off the record, so start a new one"
    return b"it is too large to be recorded in full" if firing.is_cut else ON_DISK
