"""One generated Claude Code file, as the 2.1 series wrote it before its `api-request` records."""

import json
from datetime import timedelta
from typing import Any

from benchmarks.tool_uses import Json, Tools, ToolUse

VERSION = "2.1.200"
MODELS = ("claude-opus-4-5-20251101", "claude-sonnet-4-5-20250929")
SUBAGENT_MODEL = "claude-haiku-4-5-20251001"
SYSTEM_TOKENS = 14_000
COMPACT_AT_TOKENS = 170_000
CHARS_PER_TOKEN = 4


class Transcript:
    """A chain of records, one for each content block, with a clock and a growing context."""

    def __init__(self, history, cwd, clock):
        self.history, self.cwd, self.clock = history, cwd, clock
        self.rng, self.text, self.truth = history.rng, history.text, history.truth
        self.folder = history.root / ".claude/projects" / cwd.replace("/", "-")
        self.tools = Tools(self.text, cwd, self.plant)
        self.session_id = self.text.uuid()
        self.model = self.rng.choice(MODELS)
        self.records = []
        self.cached_tokens, self.fresh_tokens = 0, SYSTEM_TOKENS
        self.agent_id = self.parent_uuid = self.prompt_id = None
        self.plants = True

    def save(self) -> None:
        self.truth.totals["sessions"] += 1
        self.history.write(self.folder / f"{self.session_id}.jsonl", self.records, self.clock)

    def fork(self) -> "Transcript":
        """Start a session that replays this one's lines under a new session id."""
        fork = Transcript(self.history, self.cwd, self.clock)
        fork.records = [{**record, "sessionId": fork.session_id} for record in self.records]
        fork.parent_uuid = self.parent_uuid
        fork.cached_tokens, fork.fresh_tokens = self.cached_tokens, self.fresh_tokens
        return fork

    def plant(self, place: str) -> str:
        place = f"subagent_{place}" if self.agent_id else place
        return self.history.plant(place, self.session_id) if self.plants else ""

    def run(self, calls: int) -> None:
        """Spend the given number of model calls on turns of uneven length."""
        while calls:
            steps = self.text.size(5, 1.0, calls)
            self.tick(120)
            self.truth.totals["prompts"] += 1
            self.turn(self.text.prose(self.text.size(2, 0.9, 40)) + self.plant("prompt"), steps)
            calls -= steps

    def tick(self, median_seconds: float) -> str:
        self.clock += timedelta(milliseconds=self.text.size(median_seconds * 1000, 0.9, 900_000))
        return self.clock.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def feed(self, text: str) -> None:
        self.fresh_tokens += len(text) // CHARS_PER_TOKEN + 10

    def spend(self, written: str) -> tuple[int, int, int]:
        """Advance the context by one call; return its fresh, cached and output tokens."""
        output = len(written) // CHARS_PER_TOKEN + 20
        fresh, cached = self.fresh_tokens, self.cached_tokens
        self.cached_tokens, self.fresh_tokens = cached + fresh, output
        return fresh, cached, output

    def outgrown(self) -> bool:
        """Tell whether the context needs compacting, and if so start it afresh."""
        if self.cached_tokens + self.fresh_tokens < COMPACT_AT_TOKENS:
            return False
        self.cached_tokens, self.fresh_tokens = 0, SYSTEM_TOKENS
        return True

    def reply(self) -> str:
        return self.text.prose(self.text.size(6, 0.8, 60)) + self.plant("reply")

    def turn(self, prompt: str, steps: int) -> str:
        """Record a prompt and the model calls that answer it; return the final reply."""
        self.prompt_id = self.text.uuid()
        self._user(prompt, permissionMode="default")
        if len(self.records) == 1:
            listing = {"type": "skill_listing", "content": self.history.skill_listing}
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
        self.history.write(path, child.records, self.clock)
        meta = {"agentType": "general-purpose", "description": use.input["description"]}
        meta["toolUseId"] = use.id
        self.history.write(path.with_suffix(".meta.json"), [meta], self.clock)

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


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}
