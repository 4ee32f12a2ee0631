"""What a host says of a payload: its delivery id, its session and parent, and attributes."""

from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from provevi.agents.adapter import HookContext
from provevi.capture.gate import Gate
from provevi.capture.spool import Pledge
from provevi.home import Home
from provevi.model.records import Host, Origin
from provevi.privacy.places import Places


def told(variables: Mapping[str, str]) -> Host | None:
    text = variables.get("host")
    return msgspec.json.decode(bytes.fromhex(text), type=Host) if text else None


def place(places: Places, host: Host, context: HookContext) -> HookContext:
    """Note what conflicts. A payload with two sessions is filed under neither."""
    if host.session and context.session and host.session not in (context.session, context.thread):
        host.faults.append("its host names another session than it does itself")
        context = replace(context, foreign=True)
    session = context.session or host.session
    if session and host.parent == (host.session or session):
        host.faults.append("its host names the session as its own parent")
        host.parent = None
    for other in filter(None, (host.parent, host.session)):
        if session:
            places.tie(session, other)
    return replace(context, session=session)


def delivery_id(home: Home, origin: Origin, host: Host | None, payload: bytes) -> bytes:
    """It covers all that is said, so an id that is used again for something else loses nothing."""
    identity = host and (host.delivery, host.session, host.parent)
    said = msgspec.json.encode((origin.agent, origin.name, identity))
    return home.digest("hook", said + payload.strip())


def pledges(home: Home, origin: Origin, host: Host, payload: bytes) -> list[Pledge]:
    def pledge(subject: tuple[str, ...], value: bytes, conflict: str) -> Pledge:
        name = msgspec.json.encode((origin.agent, *subject))
        return Pledge(home.digest("subject", name), home.digest("pledge", name + value), conflict)

    found = []
    if host.delivery:
        value = delivery_id(home, origin, host, payload)
        conflict = "its delivery id came before with another payload or identity"
        found.append(pledge(("delivery", host.delivery), value, conflict))
    if host.parent and (session := host.session or origin.session):
        conflict = "its host has named another parent for this session before"
        found.append(pledge(("parent", session), host.parent.encode(), conflict))
    return found


def cleaned(gate: Gate, host: Host) -> Host:
    """As JSON, so that an attribute's name can show that its value is a secret."""
    return msgspec.json.decode(gate.clean_name(msgspec.json.encode(host).decode()), type=Host)
