"""Every built-in adapter keeps the contract."""

import json

import pytest

from provevi.agents.registry import ADAPTERS
from provevi.testing import Files, Hook, Stream, Telemetry, check
from tests import codex_scene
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


RECORDINGS = {"claude-code": claude_code, "codex": codex}


@pytest.mark.parametrize("agent", RECORDINGS)
def test_a_built_in_adapter_keeps_the_contract(agent, tmp_path):
    inputs, total = RECORDINGS[agent](tmp_path)
    shown = check(ADAPTERS[agent], inputs, total_tokens=total, private=[COMMAND])
    assert PROMPT in (each["session"]["title"] for each in shown)
