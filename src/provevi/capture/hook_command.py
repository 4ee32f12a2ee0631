"""`provevi hook`. No argument parser runs, since its exit status 2 would block the agent."""

import sys
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from provevi.capture import attribution, hook_client
from provevi.home import Home
from provevi.model.records import Host

OPTIONS = ("--event", "--delivery-id", "--session", "--parent", "--attribute")


def run(words: Sequence[str]) -> None:
    names, options, faults = _split(words)
    agent, event = [*names, ""][0], [*options.pop("--event", ()), *names[1:], ""][0]
    payload = sys.stdin.buffer.read(hook_client.PAYLOAD_BYTES)
    with suppress(Exception):  # The answer comes first, and neither depends on the other.
        adapter = attribution.owner(agent, payload)
        if answer := adapter and adapter.hook_answer(payload, event):
            print(answer, flush=True)
    host = msgspec.json.encode(_host(options, faults)).hex() if options or faults else ""
    target = f"{agent}:{event}" if event else agent
    hook_client.deliver(str(Home.find().path), target, payload=payload, host=host)


def _split(words: Sequence[str]) -> tuple[list[str], dict[str, list[str]], list[str]]:
    names, options, faults = [], dict[str, list[str]](), []
    rest = (word.encode(errors="replace").decode() for word in words)
    for word in rest:
        option, equals, value = word.partition("=")
        if not word.startswith("-"):
            names.append(word)
        elif option not in OPTIONS:
            faults.append(f"`provevi hook` has no option {option}")
        elif value := value if equals else next(rest, ""):
            options.setdefault(option, []).append(value)
    return names, options, faults


def _host(options: dict[str, list[str]], faults: list[str]) -> Host:
    def only(option: str) -> str | None:
        values = set(options.get(option, ()))
        if len(values) > 1:
            faults.append(f"{option} was given different values")
        return values.pop() if len(values) == 1 else None

    pairs = (text.partition("=") for text in options.get("--attribute", ()))
    attributes = {name: value for name, _, value in pairs}
    return Host(only("--delivery-id"), only("--session"), only("--parent"), attributes, faults)
