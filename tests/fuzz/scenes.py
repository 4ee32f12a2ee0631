"""A scene is what an agent produced, as lines of a route, a name and a payload, between tabs."""

import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from provevi.agents.registry import ADAPTERS
from provevi.api import importing, receiving
from provevi.api.streaming import Recording
from provevi.errors import TooLarge, WrongCall
from provevi.testing import Files, Hook, Stream, Telemetry
from tests import codex_scene, feed
from tests.agents import test_claude_code_inline as inline
from tests.context.sender import Sender
from tests.contract import test_antigravity_contract, test_built_in, test_gemini_cli
from tests.fuzz import calls
from tests.genai import program, test_spans, test_traces
from tests.streams.test_codex import served
from tests.transcripts import MODEL, encode, tool_use, usage

RECORDINGS = test_built_in.RECORDINGS | {
    "antigravity": test_antigravity_contract.recording,
    "gemini-cli": test_gemini_cli.recording,
}


def seeds(folder):
    scenes = [
        scene(agent, recording(folder / agent)[0], folder / agent)
        for agent, recording in RECORDINGS.items()
    ]
    scenes[0] += b"\n" + _bodies()
    served_ = [Stream(encode(served(raw=True).lines))]
    return [
        *scenes,
        scene("codex", served_),
        scene("otel", telemetry()),
        scene("claude-code", _requests(folder / "requests"), folder / "requests"),
        scene("claude-code", _inline()),
        scene("codex", _approvals(folder / "approvals"), folder / "approvals"),
    ]


def telemetry():
    spans = test_traces.delegation()
    logs = [*test_spans.message_logs(spans[0]), *test_spans.details_log(spans[1])]
    point = {"timeUnixNano": str(program.START_NS), "asInt": "1", "attributes": []}
    items = {
        "traces": spans,
        "logs": logs,
        "metrics": [{"name": "n", "sum": {"dataPoints": [point]}}],
    }
    return [
        Telemetry(json.dumps(program.request(signal, found[at : at + 2])).encode(), signal)
        for signal, found in items.items()
        for at in range(0, len(found), 2)
    ]


def scene(agent, inputs, folder=None):
    rows = []
    for each in inputs:
        match each:
            case Files(path):
                for file in filter(Path.is_file, [path, *sorted(path.rglob("*"))]):
                    if file.suffix == ".zst":
                        continue  # It has no lines, and a target of its own.
                    name, data = str(file.relative_to(folder)), file.read_bytes()
                    whole = [b" ".join(data.splitlines())]
                    found = whole if file.suffix == ".json" else data.splitlines()
                    rows += [("file", name, line) for line in found]
            case Hook(event, payload):
                rows.append(("hook", f"{agent}:{event}", payload))
            case Telemetry(request, signal):
                rows.append(("otlp", signal, request))
            case Stream(data):
                rows += [("stream", agent, line) for line in data.splitlines()]
    return b"\n".join(f"{route}\t{name}\t".encode() + data for route, name, data in rows)


def play(store, folder, data):
    """Deliver a scene, and return what a user would have been warned of."""
    gathered, warnings = defaultdict(bytes), []
    for number, row in enumerate(data.split(b"\n")):
        route, name, payload = [*row.split(b"\t", 2), b"", b""][:3]
        agent, _, event = (name := name.decode(errors="replace")).partition(":")
        if route == b"hook" and agent in ADAPTERS:
            feed.hook(store, payload, test_built_in.START_MS + 500 * number, None, agent, event)
        elif route == b"otlp":
            with suppress(WrongCall, TooLarge):
                receiving.receive(store, name, payload, "application/json", "")
        else:
            gathered[route, name] += payload + b"\n"
    roots = {b"file": folder, b"body": store.home.inbox("claude-code")}
    folder.mkdir()
    for (route, name), content in gathered.items():
        if route in roots and name.isprintable() and not {"", ".."} & {*name.split("/")}:
            (roots[route] / name).parent.mkdir(parents=True, exist_ok=True)
            (roots[route] / name).write_bytes(content)
        elif route == b"stream" and name in ADAPTERS and ADAPTERS[name].splitter():
            recording = Recording(name, warnings.append, home=store.home)
            recording.write(content, test_built_in.START_MS)
            recording.close()
    return warnings + [each.what for each in importing.import_files(store, [folder]).notices]


def _requests(folder):
    file = Sender().ask("Go.", "A reminder.")
    file.answer("Looking.", tool_use("t1", command=calls.COMMANDS[0])).tell("t1", "done")
    return [Files(file.answer("Done.").compact("So far.").answer("On.").write(folder))]


def _inline():
    (agent := inline.Agent()).prompt()
    said = agent.answer(agent.ask(asked := inline.user("Go.")), tool_use("t1", command="ls"))
    cut = agent.ask(asked, said, inline.user(inline.result("t1", "a b")), limit='"a ')
    agent.answer(cut, "All done.", limit="All")
    return map(test_built_in.telemetry, agent.batches)


def _approvals(folder):
    (played := codex_scene.Scene()).main.begin().prompt().fail().respond()
    played.title("Fix it.")
    played.main.cell(decision="denied", asked=True).respond().end()
    return [
        *(Files(each.write(folder)) for each in played.rollouts),
        *(Files(each.write(folder, sharded=False)) for each in played.bundles),
        *(Hook(json.loads(data)["hook_event_name"], data) for data, _ in played.hooks),
        test_built_in.telemetry(codex_scene.request(*played.logs)),
    ]


def _bodies():
    said = [{"role": "user", "content": [{"type": "text", "text": test_built_in.PROMPT}]}]
    files = {
        "r.request.json": {
            "model": MODEL,
            "system": [{"type": "text", "text": "Be brief."}],
            "tools": [{"name": "Bash", "input_schema": {}}],
            "messages": said,
            "metadata": {"user_id": json.dumps({"session_id": "s1"})},
        },
        "req_m1.response.json": {"id": "msg_m1", "model": MODEL, "usage": usage(), "content": []},
        "index.jsonl": {"session_id": "s1", "request_id": "req_m1", "message_id": "msg_m1"}
        | {"request_file": "r.request.json", "response_file": "req_m1.response.json"},
    }
    return "\n".join(f"body\t{name}\t{json.dumps(each)}" for name, each in files.items()).encode()
