"""Write a made-up session as a transcript, with the hooks that would have fired."""

import hashlib
import json
from pathlib import Path

from msgspec.structs import replace

from provevi.agents.claude_code.request.splitting import SUMMARY
from provevi.agents.claude_code.rulings import DECLINED
from provevi.agents.scenes import Call, Json, Performance, Scene, Step

VERSION = "2.1.358"
TOOLS = {
    "Bash": ("Run a shell command in the project, and return its output.", "command"),
    "Read": ("Return the text of a file.", "file_path"),
    "Edit": ("Replace one piece of a file's text.", "file_path old_string new_string"),
    "Agent": ("Hand a task to a subagent.", "description prompt subagent_type"),
}
SUBAGENT_TYPE = "Explore"
BY_MODE = {"decision": "accept", "source": "config", "reasonType": "mode"}
BY_RULE = BY_MODE | {"reasonType": "rule", "ruleSource": "projectSettings"}
BY_PERSON = {"decision": "accept", "source": "user_temporary", "grantScope": "once"}
DENIED = {"toolDenialKind": "user-rejected", "toolDenialByPerson": True}


class Writer(Performance):
    def __init__(self, scene: Scene, instructions: str, start_ms: int) -> None:
        super().__init__(scene, instructions, start_ms)
        self.lines: list[Json] = []
        self.agent_id: str | None = None
        self.prompt_id: str | None = None
        self._last_line: str | None = None
        self._messages: list[Json] = []  # Not yet sent.
        self._sent: Json = {"keep": 0}
        self._shape = {
            "system": [{"type": "text", "text": instructions}],
            "tools": [_definition(name, *about) for name, about in TOOLS.items()],
        }
        self._shape_hash = _hash(self._shape)

    @property
    def _folder(self) -> Path:
        return Path(".claude/projects", self.scene.project.replace("/", "-"))

    def play(self) -> None:
        self.files[self._folder / f"{self.session}.jsonl"] = self.lines
        self._hook("SessionStart", source="startup")
        super().play()
        self._note("ai-title", aiTitle=self.scene.title)
        if not self.scene.steps[-1].calls:
            self._hook("SessionEnd", reason="prompt_input_exit")

    def prompt(self, text: str) -> None:
        if self.agent_id:
            self._user({"type": "text", "text": text})
            return
        self.prompt_id = self.new_id()
        self._user({"type": "text", "text": text}, promptSource="typed", permissionMode="default")
        self._hook("UserPromptSubmit", prompt=text)

    def respond(self, step: Step, calls: dict[str, Call]) -> None:
        thought = {"type": "thinking", "thinking": step.think, "signature": self.new_token()}
        blocks: list[Json] = [thought] * bool(step.think)
        blocks += [{"type": "text", "text": step.say}] * bool(step.say)
        for call_id, call in calls.items():
            name, arguments = self._tool(call)
            use = {"id": f"toolu_{call_id}", "name": name, "input": arguments}
            blocks.append({"type": "tool_use", **use})
        ids = {"requestRef": self._request(), "requestId": f"req_{self.new_token()}"}
        fresh, cached, output = self.generate(blocks)
        usage = {"input_tokens": 4, "output_tokens": output}
        usage |= {"cache_creation_input_tokens": fresh, "cache_read_input_tokens": cached}
        message = {"id": f"msg_{self.new_token()}", "role": "assistant", "model": self.scene.model}
        ending = {"stop_reason": "tool_use" if calls else "end_turn", "usage": usage}
        for block in blocks:
            self._line("assistant", message=message | ending | {"content": [block]}, **ids)
        self._messages.append({"role": "assistant", "content": blocks})
        if not calls:
            self._hook("SubagentStop" if self.agent_id else "Stop", last_assistant_message=step.say)

    def use(self, call_id: str, call: Call) -> None:
        (name, arguments), use_id = self._tool(call), f"toolu_{call_id}"
        about = {"tool_name": name, "tool_input": arguments}
        self._hook("PreToolUse", **about, tool_use_id=use_id)
        if call.person:
            self._hook("PermissionRequest", **about)
            if call.person == "is_asked":
                return
            self.wait(9)
        result: Json = {"type": "tool_result", "tool_use_id": use_id, "is_error": call.fails}
        if call.person == "denies":
            self._note("declined-call", call={"id": use_id, "name": name, "at": self.now})
            self._user(
                result | {"content": f"{DECLINED}: {call.output}", "is_error": True}, **DENIED
            )
            self._hook("PostToolBatch", tool_calls=[about | {"tool_use_id": use_id}])
            return
        self._note("call-started", timestamp=self.now, toolUseId=use_id, name=name)
        self.wait(call.seconds)
        output, detail = call.output or "Done.", {}
        if call.fails:
            output = f"Exit code 1\n{output}"
        if call.delegate:
            output, detail = call.delegate.steps[-1].say, self._delegate(call.delegate, use_id)
        decision = BY_PERSON if call.person else BY_RULE if call.run or call.edit else BY_MODE
        self._user(result | {"content": output}, toolUseResult=detail, permissionDecision=decision)
        if call.fails:
            self._hook("PostToolUseFailure", **about, tool_use_id=use_id, error=output)
        else:
            self._hook("PostToolUse", **about, tool_use_id=use_id, tool_response=detail or output)

    def compact(self, summary: str, tokens_before: int) -> None:
        started_ms = self.now_ms
        self._hook("PreCompact", trigger="auto")
        self.wait(14)
        facts = {"trigger": "auto", "preTokens": tokens_before}
        facts["durationMs"] = self.now_ms - started_ms
        self._line("system", subtype="compact_boundary", compactMetadata=facts)
        self._messages, self._sent["keep"] = [], 0
        self._user({"type": "text", "text": f"{SUMMARY}.\n\n{summary}"}, isCompactSummary=True)
        self._hook("PostCompact", trigger="auto")

    def _tool(self, call: Call) -> tuple[str, Json]:
        path = f"{self.scene.project}/{call.read or call.edit}"
        if call.delegate:
            task = {"description": call.delegate.title, "prompt": call.delegate.steps[0].ask}
            return "Agent", task | {"subagent_type": SUBAGENT_TYPE}
        if call.edit:
            return "Edit", {"file_path": path, "old_string": call.old, "new_string": call.new}
        return ("Read", {"file_path": path}) if call.read else ("Bash", {"command": call.run})

    def _delegate(self, task: Scene, use_id: str) -> Json:
        outer = self.scene
        scene = replace(task, project=outer.project, branch=outer.branch, hooked=outer.hooked)
        child = Writer(scene, self.instructions, self.now_ms)
        child.session, child.prompt_id, child.hooks = self.session, self.prompt_id, self.hooks
        child.agent_id = f"a{self.new_token()[:16]}"
        child._hook("SubagentStart")
        Performance.play(child)
        self.now_ms = child.now_ms
        stem = self._folder / self.session / "subagents" / f"agent-{child.agent_id}"
        note = {"agentType": SUBAGENT_TYPE, "description": task.title, "toolUseId": use_id}
        self.files[stem.with_suffix(".jsonl")] = child.lines
        self.files[stem.with_suffix(".meta.json")] = [note]
        return {"status": "completed", "agentId": child.agent_id}

    def _request(self) -> str:
        """A request is written as its difference from the one before."""
        request_id, shape = self.new_id(), {"shapeHash": self._shape_hash}
        if "base" not in self._sent:
            self._note("api-request-shape", **shape, shape=self._shape)
        tail = [_hash(message) for message in self._messages]
        for digest, message in zip(tail, self._messages, strict=True):
            self._note("api-request-blob", hash=digest, message=message)
        self._note(
            "api-request",
            id=request_id,
            timestamp=self.now,
            querySource=f"agent:builtin:{SUBAGENT_TYPE}" if self.agent_id else "repl_main_thread",
            params={"model": self.scene.model, "max_tokens": 64_000},
            tail=tail,
            **shape,
            **self._sent,
        )
        self._messages, self._sent = (
            [],
            {"base": request_id, "keep": self._sent["keep"] + len(tail)},
        )
        return request_id

    def _user(self, block: Json, **fields: object) -> None:
        message = {"role": "user", "content": [block]}
        self._line("user", promptId=self.prompt_id, message=message, **fields)
        if self._messages and self._messages[-1]["role"] == "user":
            self._messages[-1]["content"].append(block)
        else:
            self._messages.append({"role": "user", "content": [block]})

    def _line(self, kind: str, **fields: object) -> None:
        parent, self._last_line = self._last_line, self.new_id()
        self.wait(0.01)
        place = {"cwd": self.scene.project, "gitBranch": self.scene.branch, "version": VERSION}
        chain = {"parentUuid": parent, "uuid": self._last_line, "timestamp": self.now}
        self._note(kind, **fields, **chain, **place, entrypoint="cli")

    def _note(self, kind: str, **fields: object) -> None:
        side = {"isSidechain": True, "agentId": self.agent_id} if self.agent_id else {}
        self.lines.append({"type": kind, **fields, **side, "sessionId": self.session})

    def _hook(self, event: str, **fields: object) -> None:
        if not self.scene.hooked:
            return
        self.wait(0.01)
        head = {"session_id": self.session, "cwd": self.scene.project, "prompt_id": self.prompt_id}
        side = {"agent_id": self.agent_id, "agent_type": SUBAGENT_TYPE} if self.agent_id else {}
        self.hooks.append((self.now_ms, head | side | {"hook_event_name": event} | fields))


def _definition(name: str, description: str, arguments: str) -> Json:
    properties = {argument: {"type": "string"} for argument in arguments.split()}
    schema = {"type": "object", "properties": properties}
    return {"name": name, "description": description, "input_schema": schema}


def _hash(value: Json) -> str:
    text = json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()
