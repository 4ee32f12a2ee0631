"""How long an agent waits for a subject's hook."""

import itertools
import json
import random
import re
from concurrent.futures import ThreadPoolExecutor

from benchmarks.meters import percentile, shell, timed
from benchmarks.text import Text
from tests.live.sandbox import HOME

TOOLS_IN_A_TURN = 10
OUTPUT_BYTES = 100_000


class Agent:
    """Fires the command that the subject registered, the way Claude Code does."""

    def __init__(self, subject, seed):
        self._subject, self._text = subject, Text(random.Random(seed))
        self._session, self._fired = self._text.uuid(), []
        self._waits = {"pre": [], "post": []}
        (HOME / ".claude").mkdir()
        shell(subject.register)
        settings = json.loads((HOME / ".claude/settings.json").read_text())
        self._command = settings["hooks"]["PostToolUse"][0]["hooks"][0]["command"]
        self._fire("SessionStart", source="startup")

    def use_tools(self, numbers):
        text = self._text
        for number in numbers:
            if number % TOOLS_IN_A_TURN == 0:
                turn = {"prompt_id": text.uuid()}
                self._fire("UserPromptSubmit", **turn, prompt=text.prose(2))
            call = turn | {"tool_name": "Bash", "tool_use_id": text.token("toolu_01")}
            call["tool_input"] = {"command": f"pytest -v -k {text.name()}"}
            response = {"stdout": text.test_log(2500)[:OUTPUT_BYTES], "stderr": ""}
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
            "transcript_path": str(HOME / "session.jsonl"),
            "cwd": str(HOME),
            "hook_event_name": event,
            "mark": self._fired[-1],
        }
        return timed(shell, self._command, json.dumps(payload | fields).encode())


def measure(subject, job):
    agent = Agent(subject, job.seed)
    agent.use_tools(range(job.tool_calls))
    return agent.results()


def measure_during_import(subject, job):
    """It is provevi's import for every subject, so that each competes with the same load."""
    (HOME / ".claude").rename(HOME / "history")  # Or the recorder would import it unasked.
    agent = Agent(subject, job.seed)
    with ThreadPoolExecutor() as pool:
        importing = pool.submit(shell, "provevi import history")
        agent.use_tools(itertools.takewhile(lambda _: not importing.done(), itertools.count()))
    importing.result()
    return agent.results()
