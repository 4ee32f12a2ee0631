"""One generated Claude Code file, as the 2.1 series wrote it before its `api-request` records."""

from typing import Any

from benchmarks.conversation import COMPACT_AT_TOKENS, Conversation, compact, text_block
from benchmarks.tool_uses import Json, ToolUse

VERSION = "2.1.200"
MODELS = ("claude-opus-4-5-20251101", "claude-sonnet-4-5-20250929")
SUBAGENT_MODEL = "claude-haiku-4-5-20251001"


class Transcript(Conversation):
    """A chain of records, one for each content block."""

    agent = "claude-code"

    def __init__(self, history, cwd, clock):
        super().__init__(history, cwd, clock)
        self.folder = history.root / ".claude/projects" / cwd.replace("/", "-")
        self.model = self.rng.choice(MODELS)
        self.parent_uuid = self.prompt_id = None

    def save(self) -> None:
        self.history.write(self.folder / f"{self.session_id}.jsonl", self.records, self)

    def fork(self) -> "Transcript":
        """Start a session that replays this one's lines under a new session id."""
        fork = Transcript(self.history, self.cwd, self.clock)
        fork.records = [{**record, "sessionId": fork.session_id} for record in self.records]
        fork.parent_uuid = self.parent_uuid
        fork.cached_tokens, fork.fresh_tokens = self.cached_tokens, self.fresh_tokens
        return fork

    def turn(self, prompt: str, steps: int) -> str:
        """Record a prompt and the model calls that answer it; return the final reply."""
        self.prompt_id = self.text.uuid()
        self._user(prompt, permissionMode="default")
        if len(self.records) == 1:
            listing = {"type": "skill_listing", "content": self.history.boilerplate["skills"]}
            self._append("attachment", {"attachment": {**listing, "isInitial": True}})
        self.feed(prompt)
        for _ in range(steps - 1):
            uses = [
                self.tools.draw(may_delegate=self.agent_id is None)
                for _ in range(1 if self.rng.random() < 0.85 else 3)
            ]
            remark = [text_block(self.text.prose(1))] if self.rng.random() < 0.4 else []
            blocks = [
                {"type": "tool_use", "id": use.id, "name": use.name, "input": use.input}
                for use in uses
            ]
            caller = self._model_call([*remark, *blocks], "tool_use")
            for use in uses:
                self._finish(use, caller)
            if self.outgrown():
                self._compact()
        reply = self.reply()
        self._model_call([text_block(reply)], "end_turn")
        return reply

    def _append(self, kind: str, body: Json, seconds: float = 0.2) -> str:
        record = {
            "parentUuid": self.parent_uuid,
            "isSidechain": self.agent_id is not None,
            **({"agentId": self.agent_id} if self.agent_id else {}),
            "type": kind,
            **body,
            "uuid": self.text.uuid(),
            "timestamp": self.tick(seconds),
            "userType": "external",
            "entrypoint": "cli",
            "cwd": self.cwd,
            "sessionId": self.session_id,
            "version": VERSION,
            "gitBranch": "main",
        }
        self.records.append(record)
        self.parent_uuid = line_id = str(record["uuid"])
        return line_id

    def _user(self, content: str | list[Json], **extra: Any) -> None:
        message = {"role": "user", "content": content}
        self._append("user", {"promptId": self.prompt_id, "message": message, **extra})

    def _model_call(self, blocks: list[Json], stop_reason: str) -> str:
        if self.rng.random() < 0.35:
            thought = self.text.prose(self.text.size(4, 1.0, 80))
            signature = self.text.opaque(200 + len(thought))
            blocks = [{"type": "thinking", "thinking": thought, "signature": signature}, *blocks]
        fresh, cached, output = self.spend(compact(blocks))
        uncached = self.rng.randint(1, 9)
        self.truth.totals["model_calls"] += 1
        self.truth.tokens.update(
            input_uncached=uncached, cache_read=cached, cache_write=fresh, output=output
        )
        message = {
            "id": self.text.token("msg_01"),
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "stop_reason": stop_reason,
            "stop_sequence": None,
            "usage": {
                "input_tokens": uncached,
                "cache_creation_input_tokens": fresh,
                "cache_read_input_tokens": cached,
                "output_tokens": output,
                "server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0},
                "service_tier": "standard",
                "cache_creation": {
                    "ephemeral_1h_input_tokens": 0,
                    "ephemeral_5m_input_tokens": fresh,
                },
            },
        }
        request_id = self.text.token("req_01")
        for block in blocks:
            body = {"message": {**message, "content": [block]}, "requestId": request_id}
            line_id = self._append("assistant", body, 2)
        return line_id

    def _finish(self, use: ToolUse, caller: str) -> None:
        if use.name == "Agent":
            self._delegate(use)
        self.truth.totals["tool_calls"] += 1
        self.feed(use.output)
        result = {"tool_use_id": use.id, "type": "tool_result", "content": use.output}
        self._user([result], toolUseResult=use.detail, sourceToolAssistantUUID=caller)

    def _delegate(self, use: ToolUse) -> None:
        child = Transcript(self.history, self.cwd, self.clock)
        child.session_id, child.model, child.plants = self.session_id, SUBAGENT_MODEL, self.plants
        child.agent_id = "a" + self.rng.randbytes(8).hex()
        use.output = child.turn(use.input["prompt"], self.text.size(12, 0.7, 80))
        use.detail = {
            "status": "completed",
            "prompt": use.input["prompt"],
            "agentId": child.agent_id,
            "content": [text_block(use.output)],
        }
        self.clock = child.clock
        self.truth.totals["subagents"] += 1
        path = self.folder / self.session_id / "subagents" / f"agent-{child.agent_id}.jsonl"
        self.history.write(path, child.records, self)
        meta = {"agentType": "general-purpose", "description": use.input["description"]}
        meta["toolUseId"] = use.id
        self.history.write(path.with_suffix(".meta.json"), [meta], self)

    def _compact(self) -> None:
        previous, self.parent_uuid = self.parent_uuid, None
        boundary = {
            "logicalParentUuid": previous,
            "subtype": "compact_boundary",
            "content": "Conversation compacted",
            "level": "info",
            "compactMetadata": {"trigger": "auto", "preTokens": COMPACT_AT_TOKENS},
        }
        self._append("system", boundary, 30)
        summary = self.text.prose(90)
        self._user(summary, isVisibleInTranscriptOnly=True, isCompactSummary=True)
        self.feed(summary)
