"""How long an agent waits for a subject's hook."""

import itertools
import json
import random
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import rollout
from benchmarks.meters import percentile, shell, timed
from benchmarks.text import Text
from tests.live.sandbox import HOME

TOOLS_IN_A_TURN = 10
OUTPUT_BYTES = 100_000
HOOK_FILES = (HOME / ".claude/settings.json", HOME / ".codex/hooks.json")


class Agent:
    """Fires the command that the subject registered. A subclass gives the payloads their shape."""

    def __init__(self, subject, seed):
        self._subject, self._text = subject, Text(random.Random(seed))
        self._session, self._fired = self._text.uuid(), []
        self._waits = {"pre": [], "post": []}
        (HOME / ".claude").mkdir(exist_ok=True)
        shell(subject.register.format(agent=self.id))
        (file,) = filter(Path.exists, HOOK_FILES)
        self._command = json.loads(file.read_text())["hooks"]["PostToolUse"][0]["hooks"][0][
            "command"
        ]
        self._fire("SessionStart", source="startup")

    def use_tools(self, numbers):
        text = self._text
        for number in numbers:
            if number % TOOLS_IN_A_TURN == 0:
                turn = {self.turn_field: text.uuid()}
                self._fire("UserPromptSubmit", **turn, prompt=text.prose(2))
            self._call_model(turn)
            call = turn | {"tool_name": "Bash", "tool_use_id": text.token(self.tool_prefix)}
            call["tool_input"] = {"command": f"pytest -v -k {text.name()}"}
            response = self._response(text.test_log(2500)[:OUTPUT_BYTES])
            self._waits["pre"].append(self._fire("PreToolUse", **call))
            self._waits["post"].append(self._fire("PostToolUse", **call, tool_response=response))
            if (number + 1) % TOOLS_IN_A_TURN == 0:
                self._fire("Stop", **turn)

    def results(self):
        log = shell(self._subject.hook_log.format(session=self._session))
        return {
            **{
                f"{event}_p{rank}_ms": percentile(waits, rank)
                for event, waits in self._waits.items()
                for rank in (50, 99)
            },
            "tool_calls": len(self._waits["pre"]),
            "all_recorded": sorted(re.findall(r"firing-\d+", log)) == sorted(self._fired),
        }

    def _fire(self, event, **fields):
        self._fired.append(f"firing-{len(self._fired)}")
        payload = {
            "session_id": self._session,
            "transcript_path": str(HOME / self.file.format(self._session)),
            "cwd": str(HOME),
            "hook_event_name": event,
            "mark": self._fired[-1],
        }
        return timed(shell, self._command, json.dumps(payload | fields).encode())


class ClaudeCode(Agent):
    id, turn_field, tool_prefix = "claude-code", "prompt_id", "toolu_01"
    file = ".claude/projects/-home-sandbox/{}.jsonl"

    def _call_model(self, turn):
        """No hook fires for it."""

    def _response(self, output):
        return {"stdout": output, "stderr": ""}


class Codex(Agent):
    id, turn_field, tool_prefix = "codex", "turn_id", "exec-"
    file = ".codex/sessions/2026/06/01/rollout-2026-06-01T08-00-00-{}.jsonl"

    def _call_model(self, turn):
        request = turn | {"kind": "sampling", "request_id": self._text.uuid(), "attempt_number": 1}
        request |= {"thread_id": self._session, "model": rollout.MODEL}
        self._fire("PreModelRequest", **request)
        request |= {"status": "completed", "response_id": self._text.token("resp_")}
        self._fire("PostModelRequest", **request, token_usage=rollout.usage(900, 14_000, 300))

    def _response(self, output):
        return output


def measure(kind, subject, job):
    agent = kind(subject, job.seed)
    agent.use_tools(range(job.tool_calls))
    return agent.results()


def set_history_aside():
    (HOME / "history").mkdir()
    for folder in (".claude", ".codex"):  # Or the recorder would import them unasked.
        (HOME / folder).rename(HOME / "history" / folder[1:])


def measure_during_import(subject, job):
    """It is provevi's import for every subject, so that each competes with the same load."""
    set_history_aside()
    agent = ClaudeCode(subject, job.seed)
    with ThreadPoolExecutor() as pool:
        importing = pool.submit(shell, "provevi import history")
        agent.use_tools(itertools.takewhile(lambda _: not importing.done(), itertools.count()))
    importing.result()
    return agent.results()
