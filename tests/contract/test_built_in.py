"""Every built-in adapter keeps the contract."""

import json
from inspect import signature
from pathlib import Path
from types import FunctionType

import pytest

from provevi.agents.adapter import Adapter, Reader
from provevi.agents.registry import ADAPTERS
from provevi.testing import Files, Hook, Stream, Telemetry, check
from tests import codex_scene
from tests.agents import test_cursor
from tests.rollouts import tokens, uuid7
from tests.streams.build import exec_run, stream_of
from tests.transcripts import MODEL, START, Transcript, encode, hook, otlp_logs, tool_use

START_MS = int(START.timestamp() * 1000)
PROMPT, COMMAND, OUTPUT = "Why is the build red?", "make check-all", "3 tests have failed"
ANSWER = "A fixture is missing."


def telemetry(request):
    return Telemetry(json.dumps(request).encode())


def claude_code(folder):
    transcript = Transcript()
    transcript.prompt(PROMPT, id="p1")
    transcript.reply(tool_use("t1", command=COMMAND), tool_use("t2", command="false"), id="m1")
    transcript.result("t1", OUTPUT)
    transcript.result("t2", "Exit code 1", error=True)
    transcript.reply(ANSWER, id="m2")
    first = {"tool_use_id": "t1", "tool_name": "Bash", "tool_input": {"command": COMMAND}}
    second = first | {"tool_use_id": "t2", "tool_input": {"command": "false"}}
    events = [
        ("UserPromptSubmit", {"prompt": PROMPT}),
        ("PreToolUse", first),
        ("PostToolUse", first | {"tool_response": {"stdout": OUTPUT}}),
        ("PreToolUse", second),
        ("PostToolUseFailure", second | {"error": "Exit code 1"}),
        ("Stop", {"last_assistant_message": ANSWER}),
    ]
    hooks = [
        Hook(event, hook(event, prompt_id="p1", **fields), START_MS + 1000 * number)
        for number, (event, fields) in enumerate(events, 1)
    ]
    call = {"event.name": "api_request", "model": MODEL, "input_tokens": 10, "output_tokens": 5}
    logs = [otlp_logs(call | {"prompt.id": "p1", "request_id": f"req_m{n}"}) for n in (1, 2)]
    stream = Stream(encode(stream_of(transcript, partials=True)))
    return [Files(transcript.write(folder)), *hooks, *map(telemetry, logs), stream], 30


def codex(folder):
    scene = codex_scene.Scene()
    scene.main.begin().prompt(PROMPT).respond().cell(COMMAND, OUTPUT).respond()
    scene.main.spawn().prompt("Look at the logs.").respond().end()
    scene.main.respond(ANSWER).end()
    files = [Files(each.write(folder)) for each in (*scene.rollouts, *scene.bundles)]
    hooks = [Hook(json.loads(data)["hook_event_name"], data, at) for data, at in scene.hooks]
    stream = Stream(encode(exec_run(COMMAND, total=tokens(100, 40, 7), thread=uuid7(99))))
    logs = telemetry(codex_scene.request(*scene.logs))
    return [*files, *hooks, logs, stream], scene.truth["tokens"] + 107


def cursor(folder):
    payload, (_, _, *work) = test_cursor.payload, test_cursor.TURN
    failure = {"tool_name": "Read", "tool_use_id": "t2", "error_message": OUTPUT}
    payloads = [
        payload("sessionStart", ""),
        payload("beforeSubmitPrompt", prompt=PROMPT),
        payload("postToolUseFailure", **failure),
        payload("subagentStop", subagent_id="a1", subagent_type="explore", status="completed"),
        payload("preCompact", trigger="auto"),
        *work,
        payload("sessionEnd", reason="completed"),
    ]
    said = {"type": "text", "text": f"<user_query>\n{PROMPT}\n</user_query>"}
    path = folder / "agent-transcripts/s1/s1.jsonl"
    path.parent.mkdir(parents=True)
    lines = [("user", said), *test_cursor.LINES[1:]]
    path.write_bytes(encode({"role": r, "message": {"content": [block]}} for r, block in lines))
    return [Files(path), *(Hook(json.loads(p)["hook_event_name"], p) for p in payloads)], 1050


RECORDINGS = {"claude-code": claude_code, "codex": codex, "cursor": cursor}


@pytest.mark.parametrize("agent", RECORDINGS)
def test_a_built_in_adapter_keeps_the_contract(agent, tmp_path):
    inputs, total = RECORDINGS[agent](tmp_path)
    shown = check(ADAPTERS[agent], inputs, total_tokens=total, private=[COMMAND])
    assert PROMPT in (each["session"]["title"] for each in shown)


@pytest.mark.parametrize("agent", [each for each in ADAPTERS if each not in RECORDINGS])
def test_each_other_adapter_has_a_test_beside_this_one(agent):
    tests = (path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
    assert any(f'check(ADAPTERS["{agent}"]' in text for text in tests)


@pytest.mark.parametrize("adapter", ADAPTERS.values(), ids=ADAPTERS)
def test_each_part_that_loads_late_has_the_type_of_what_it_stands_for(adapter):
    assert all(issubclass(adapter.reader(format), Reader) for format in adapter.readers)
    for name, method in vars(Adapter).items():
        if isinstance(method, FunctionType) and not name.startswith("_"):
            part, wanted = getattr(adapter, name), signature(method.__get__(adapter), eval_str=True)
            found = signature(part, eval_str=True)
            assert found.parameters == wanted.parameters, name
            if isinstance(part, type):
                assert set(part.__mro__) & set(wanted.return_annotation.__args__), name
            else:
                assert found.return_annotation == wanted.return_annotation, name
