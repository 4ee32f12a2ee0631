"""Write a made-up session as a rollout. It has no subagents, approvals or compactions."""

import json
from collections import Counter
from pathlib import Path

from provevi.agents.scenes import Call, Json, Performance, Scene, Step

VERSION = "0.177.4"


class Writer(Performance):
    def __init__(self, scene: Scene, instructions: str, start_ms: int) -> None:
        super().__init__(scene, instructions, start_ms)
        self.lines: list[Json] = []
        self._turn: Json = {}
        self._spent: Counter[str] = Counter()

    def play(self) -> None:
        name = f"rollout-{self.now[:19].replace(':', '-')}-{self.session}.jsonl"
        self.files[Path(".codex/sessions", *self.now[:10].split("-"), name)] = self.lines
        self._line(
            "session_meta",
            id=self.session,
            timestamp=self.now,
            cwd=self.scene.project,
            originator="codex-tui",
            source="cli",
            cli_version=VERSION,
            model_provider="openai",
            base_instructions={"text": self.instructions},
            git={"branch": self.scene.branch},
        )
        super().play()

    def prompt(self, text: str) -> None:
        self._turn = {"turn_id": self.new_id()}
        self._line("event_msg", type="task_started", **self._turn)
        policy = {"approval_policy": "on-request", "sandbox_policy": {"type": "workspace-write"}}
        setting = {"cwd": self.scene.project, "model": self.scene.model}
        self._line("turn_context", **self._turn, **setting, **policy)
        self._line("response_item", **_message("user", "input_text", text))
        said = {"type": "UserMessage", "content": [{"type": "text", "text": text}]}
        self._line("event_msg", type="item_completed", item=said, **self._turn)

    def respond(self, step: Step, calls: dict[str, Call]) -> None:
        thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": step.think}]}
        items: list[Json] = [thought] * bool(step.think)
        items += [_message("assistant", "output_text", step.say)] * bool(step.say)
        items += [_tool(call) | {"call_id": f"call_{key}"} for key, call in calls.items()]
        fresh, cached, output = self.generate(items)
        for item in items:
            self._line("response_item", **item)
        usage = {"input_tokens": fresh + cached, "cached_input_tokens": cached}
        usage |= {"output_tokens": output, "total_tokens": fresh + cached + output}
        self._spent.update(usage)
        self._line(
            "token_usage_record",
            response_id=f"resp_{self.new_token()}",
            model=self.scene.model,
            usage=usage,
            thread_token_usage=dict(self._spent),
            **self._turn,
        )
        if not calls:
            self._line("event_msg", type="task_complete", last_agent_message=step.say, **self._turn)

    def use(self, call_id: str, call: Call) -> None:
        self.wait(call.seconds)
        output = f"Exit code: {int(call.fails)}\nOutput:\n{call.output or 'Done.'}"
        kind = f"{_tool(call)['type']}_output"
        self._line("response_item", type=kind, call_id=f"call_{call_id}", output=output)

    def _line(self, kind: str, /, **payload: object) -> None:
        self.wait(0.01)
        self.lines.append({"timestamp": self.now, "type": kind, "payload": payload})


def _message(role: str, kind: str, text: str) -> Json:
    return {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}


def _tool(call: Call) -> Json:
    if call.edit:
        lines = ["*** Begin Patch", f"*** Update File: {call.edit}", "@@"]
        lines += [f"-{line}" for line in call.old.splitlines()]
        lines += [*(f"+{line}" for line in call.new.splitlines()), "*** End Patch"]
        return {"type": "custom_tool_call", "name": "apply_patch", "input": "\n".join(lines)}
    arguments = json.dumps({"cmd": call.run or f"cat {call.read}"})
    return {"type": "function_call", "name": "exec_command", "arguments": arguments}
