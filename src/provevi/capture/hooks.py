"""Turn what the hook client sends into a delivery, in the recorder or on the client's slow path."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from provevi import losses
from provevi.agents.adapter import HookContext
from provevi.agents.registry import ADAPTERS
from provevi.capture import daemon, spool
from provevi.capture.gate import Gate
from provevi.capture.spool import Delivery
from provevi.config import ConfigError
from provevi.home import Home
from provevi.model.records import UNATTRIBUTED, Origin, Record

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

    @classmethod
    def from_message(cls, message: bytes) -> "Firing":
        """Raise ValueError if even the head is incomplete."""
        *head, payload = message.split(b"\0", HEAD_FIELDS)
        delivery, at_ms, pid, full, sent, agent, client = (field.decode() for field in head)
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
        )


def admit(gate: Gate, firing: Firing) -> tuple[Delivery | None, HookContext]:
    adapter = ADAPTERS.get(firing.agent)
    context = adapter.hook_context(firing.payload) if adapter else HookContext(foreign=True)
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
    return Delivery(firing.id, [gate.clean(Record(origin, firing.payload))]), context


def take_slowly(folder: str, message: bytes, waiters: list[int]) -> None:
    """Spool a firing, release those who wait for that by closing `waiters`, start the recorder."""
    home = Home(Path(folder))
    try:
        firing = Firing.from_message(message)
        if (
            firing.pid and not home.signing_key.exists() and not home.ledger.exists()
        ):  # Only a registered hook sends a pid.
            home.create()
            losses.note(home.path, "the store was deleted, and was started anew")
        if delivery := admit(Gate(home), firing)[0]:
            spool.put(home, delivery)
    except Exception as error:
        losses.note(home.path, f"a hook event was lost ({_cause(error)})")
        return
    finally:
        for descriptor in waiters:
            os.close(descriptor)
    if not home.stopped.exists():
        with suppress(Exception):
            daemon.start(home, patient=False)


def _cause(error: Exception) -> str:
    """Name an error without its message, which could quote what was to be recorded."""
    if isinstance(error, ConfigError):
        return "config.toml is broken"
    return getattr(error, "strerror", None) or type(error).__name__
