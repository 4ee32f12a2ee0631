"""`provevi hook`. No argument parser runs, since its exit status 2 would block the agent."""

import sys
from collections.abc import Sequence

from provevi.capture import hook_client
from provevi.home import Home

OPTIONS = ("--event", "--delivery-id", "--session", "--parent", "--attribute")


def run(words: Sequence[str]) -> None:
    names, options, faults = _split(words)
    agent, event = [*names, ""][0], [*options.pop("--event", ()), *names[1:], ""][0]
    payload = reply = b""
    try:
        payload = sys.stdin.buffer.read(hook_client.PAYLOAD_BYTES)
        notes = " answer=1" + (f" host={_host(options, faults)}" if options or faults else "")
        target = f"{agent}:{event}" if event else agent
        reply = hook_client.deliver(str(Home.find().path), target, payload=payload, notes=notes)
    finally:
        if answer := _answer(reply, agent, payload, event):
            print(answer, flush=True)


def _answer(reply: bytes, agent: str, payload: bytes, event: str) -> str:
    """Loading the adapters would double the time, so the recorder is asked first."""
    if reply[1:2] == b"=" and reply.endswith(b"\0"):
        return reply[2:-1].decode()
    from provevi.capture import attribution

    return attribution.answer(agent, payload, event)


def _split(words: Sequence[str]) -> tuple[list[str], dict[str, list[str]], list[str]]:
    names, options, faults = [], dict[str, list[str]](), []
    rest = [word.encode(errors="replace").decode() for word in reversed(words)]
    while rest:
        word = rest.pop()
        option, equals, value = word.partition("=")
        if not word.startswith("-"):
            names.append(word)
        elif option not in OPTIONS:
            faults.append(f"`provevi hook` has no option {option}")
        elif not equals and (not rest or rest[-1].startswith("--")):
            faults.append(f"{option} was given no value")
        elif value := value if equals else rest.pop():
            options.setdefault(option, []).append(value)
    return names, options, faults


def _host(options: dict[str, list[str]], faults: list[str]) -> str:
    """Return it in the form that `hosts.told` reads."""
    import msgspec

    from provevi.model.records import Host

    def only(option: str) -> str | None:
        values = set(options.get(option, ()))
        if len(values) > 1:
            faults.append(f"{option} was given different values")
        return values.pop() if len(values) == 1 else None

    names = dict[str, str]()
    for name, _, value in (text.partition("=") for text in options.get("--attribute", ())):
        options.setdefault(names.setdefault(name, f"--attribute {name}"), []).append(value)
    attributes = {name: one for name, option in names.items() if (one := only(option)) is not None}
    host = Host(only("--delivery-id"), only("--session"), only("--parent"), attributes, faults)
    return msgspec.json.encode(host).hex()
