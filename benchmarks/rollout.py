"""One generated Codex thread, as 0.177 writes it in code mode."""

from collections import Counter

from benchmarks.conversation import Conversation, compact, text_block

VERSION = "0.177.4"
MODEL, SUBAGENT_MODEL = "gpt-6.3-astra", "gpt-6-luna"
WINDOW = {"model_context_window": 258_400}
INHERIT_CHANCE = 0.3  # That a subagent's file starts with a copy of its parent's context.


class Rollout(Conversation):
    """Response items, the events that echo them, and usage with its running totals."""

    agent = "codex"

    def __init__(self, history, cwd, clock):
        super().__init__(history, cwd, clock)
        self.name = f"{clock:%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}"
        self.model, self.delegates = MODEL, True
        self.origin = {"source": "vscode", "thread_source": "user"}
        self.ordinal, self.thread_usage = 0, Counter()
        self.context = []  # The response items since the last compaction.
        self.meta = self.turn_id = self.root_turn_id = None

    @property
    def thread_id(self):
        return self.agent_id or self.session_id

    @property
    def path(self):
        return self.history.root / f".codex/sessions/{self.name}-{self.thread_id}.jsonl"

    def save(self):
        self.history.write(self.path, self.records, self)
        self.records = []

    def fork(self):
        """Start a session that points at this one's lines, and goes on from its totals."""
        fork = Rollout(self.history, self.cwd, self.clock)
        base = {"thread_id": self.thread_id, "end_ordinal_exclusive": self.ordinal}
        base["end_byte_offset"] = self.path.stat().st_size
        fork.origin |= {"forked_from_id": self.thread_id, "history_base": base}
        fork.ordinal, fork.thread_usage = self.ordinal, self.thread_usage.copy()
        fork.cached_tokens, fork.fresh_tokens = self.cached_tokens, self.fresh_tokens
        return fork

    def turn(self, prompt, steps):
        """Record a prompt and the model calls that answer it; return the final reply."""
        if not self.meta:
            self._open()
        is_first, self.turn_id, self.turn_usage = not self.turn_id, self.text.uuid(), Counter()
        if not self.agent_id:
            self.root_turn_id = self.turn_id
        ids = {"turn_id": self.turn_id, "root_turn_id": self.root_turn_id}
        self._event("task_started", **ids, **WINDOW)
        if is_first:
            tools = [{"name": "exec", "description": self.history.boilerplate["tools"]}]
            self._item("additional_tools", "at_", role="developer", tools=tools)
            self._message("developer", self.history.boilerplate["permissions"])
        policy = {"approval_policy": "on-request", "sandbox_policy": {"type": "workspace-write"}}
        self._append("turn_context", ids | policy | {"cwd": self.cwd, "model": self.model})
        if self.agent_id:
            task = [{"type": "encrypted_content", "encrypted_content": prompt}]
            names = {"author": "/root", "recipient": self.origin["agent_path"]}
            self._item("agent_message", "amsg_", **names, content=task)
        else:
            self._message("user", prompt)
            self._completed("UserMessage", self.text.uuid(), content=[text_block(prompt)])
        self.feed(prompt)
        for _ in range(steps - 1):
            self._step()
            if self.outgrown():
                self._compact()
        reply = self.reply()
        self._answer(reply)
        self._event("task_complete", **ids, last_agent_message=reply)
        return reply

    def _open(self):
        self.meta = {
            "session_id": self.session_id,
            "id": self.thread_id,
            "timestamp": self.tick(0.01),
            "cwd": self.cwd,
            "originator": "codex-tui",
            "cli_version": VERSION,
            **self.origin,
            "model_provider": "openai",
            "base_instructions": {"text": self.history.boilerplate["instructions"]},
            "history_mode": "paginated",
            "git": {"commit_hash": self.rng.randbytes(20).hex(), "branch": "main"},
        }
        self._append("session_meta", self.meta)

    def _append(self, kind, payload, seconds=0.05):
        head = {"timestamp": self.tick(seconds), "ordinal": self.ordinal, "type": kind}
        self.records.append(head | {"payload": payload})
        self.ordinal += 1

    def _event(self, kind, **fields):
        self._append("event_msg", {"type": kind, **fields})

    def _item(self, kind, prefix, **fields):
        item = {"type": kind, "id": self.text.token(prefix), **fields}
        item["internal_chat_message_metadata_passthrough"] = {"turn_id": self.turn_id}
        self._append("response_item", item, 1)
        self.context.append(item)
        return item["id"]

    def _message(self, role, words):
        kind = "output_text" if role == "assistant" else "input_text"
        return self._item("message", "msg_", role=role, content=[{"type": kind, "text": words}])

    def _completed(self, kind, item_id, /, **fields):
        now_ms = int(self.clock.timestamp() * 1000)
        self._event(
            "item_completed",
            thread_id=self.thread_id,
            turn_id=self.turn_id,
            item={"type": kind, "id": item_id, **fields},
            started_at_ms=now_ms,
            completed_at_ms=now_ms,
        )

    def _answer(self, words):
        message_id = self._message("assistant", words)
        self._completed("AgentMessage", message_id, content=[{"type": "Text", "text": words}])
        self._count(self._use_tokens(words))

    def _step(self):
        """One model call, which starts a subagent or runs a cell of tool calls."""
        thought = self.text.prose(self.text.size(2, 0.6, 12))
        summary = [{"type": "summary_text", "text": thought}]
        hidden = self.text.opaque(self.text.size(700, 0.6, 12_000))
        thought_id = self._item("reasoning", "rs_", summary=summary, encrypted_content=hidden)
        self._completed("Reasoning", thought_id, summary_text=[thought], raw_content=[])
        call_id, first = self.text.token("call_"), self.tools.draw(may_delegate=self.delegates)
        self.truth.totals["tool_calls"] += 1
        if first.name == "Agent":
            task = {"task_name": first.input["description"], "message": first.input["prompt"]}
            call = {"name": "spawn_agent", "namespace": "collaboration", "call_id": call_id}
            self._item("function_call", "fc_", **call, arguments=compact(task))
            spent = self._use_tokens(thought + compact(task))
            output = self._delegate(call_id, task)
            self._item("function_call_output", "fco_", call_id=call_id, output=output)
        else:
            more = 0 if self.rng.random() < 0.7 else 2
            uses = [first, *(self.tools.draw(may_delegate=False) for _ in range(more))]
            sources, items, outputs = zip(*map(inner_call, uses), strict=True)
            source, output = "\n".join(sources), "\n".join(outputs)
            self._item("custom_tool_call", "ctc_", call_id=call_id, name="exec", input=source)
            spent = self._use_tokens(thought + source)
            for kind, fields in items:
                self._completed(kind, f"exec-{self.text.uuid()}", status="completed", **fields)
            self.truth.totals["nested_tool_calls"] += len(uses)
            parts = [{"type": "input_text", "text": words} for words in outputs]
            self._item("custom_tool_call_output", "ctco_", call_id=call_id, output=parts)
        self._count(spent)
        self.feed(output)

    def _use_tokens(self, written):
        fresh, cached, output = self.spend(written)
        spent = usage(fresh, cached, output)
        self.truth.totals["model_calls"] += 1
        self.truth.tokens.update(input_uncached=fresh, cache_read=cached, output=output)
        self.turn_usage.update(spent)
        self.thread_usage.update(spent)
        record = {
            "thread_id": self.thread_id,
            "turn_id": self.turn_id,
            "session_id": self.session_id,
            "root_turn_id": self.root_turn_id,
            "response_id": self.text.token("resp_"),
            "model": self.model,
            "usage": spent,
            "turn_token_usage": dict(self.turn_usage),
            "thread_token_usage": dict(self.thread_usage),
        }
        self._append("token_usage_record", record)
        return spent

    def _count(self, spent):
        info = {"total_token_usage": dict(self.thread_usage), "last_token_usage": spent}
        self._event("token_count", info=info | WINDOW, rate_limits=None)

    def _delegate(self, call_id, task):
        child = Rollout(self.history, self.cwd, self.clock)
        child.session_id, child.agent_id = self.session_id, self.text.uuid()
        child.root_turn_id, child.plants = self.turn_id, self.plants
        child.model, child.delegates = SUBAGENT_MODEL, False
        place = {"parent_thread_id": self.thread_id, "agent_path": f"/root/{task['task_name']}"}
        source = {"subagent": {"thread_spawn": place | {"depth": 1}}}
        child.origin = place | {"source": source, "thread_source": "subagent"}
        if self.rng.random() < INHERIT_CHANCE:
            child.origin["forked_from_id"] = self.thread_id
            child.origin["subagent_history_start_ordinal"] = 2 + len(self.context)
            child._open()
            child._append("session_meta", self.meta)
            for item in self.context:
                child._append("response_item", item)
        about = {"agent_thread_id": child.agent_id, "agent_path": place["agent_path"]}
        self._completed("SubAgentActivity", call_id, kind="started", **about)
        child.turn(task["message"], self.text.size(12, 0.7, 80))
        child.save()
        self.clock = child.clock
        self.truth.totals["subagents"] += 1
        return compact({"task_name": place["agent_path"]})

    def _compact(self):
        summary = self.text.prose(90)
        self._message("assistant", summary)
        self._count(self._use_tokens(summary))
        kept = [item for item in self.context if item.get("role") == "user"]
        self._append("compacted", {"message": summary, "replacement_history": kept}, 30)
        self._completed("ContextCompaction", self.text.uuid())
        self.context = []


def usage(fresh, cached, output):
    return {
        "input_tokens": fresh + cached,
        "cached_input_tokens": cached,
        "cache_write_input_tokens": 0,
        "output_tokens": output,
        "reasoning_output_tokens": output // 3,
        "total_tokens": fresh + cached + output,
    }


def inner_call(use):
    """Return a tool use as a line of a cell, as an item's type and fields, and as printed."""
    path = use.input.get("file_path")
    if use.name == "Edit":
        diff = "\n".join(["@@", *use.detail["structuredPatch"][0]["lines"]])
        patch = f"*** Begin Patch\n*** Update File: {path}\n{diff}\n*** End Patch"
        item = {"changes": {path: {"type": "update", "unified_diff": diff}}, "stdout": use.output}
        return f"text(await tools.apply_patch({compact(patch)}));", ("FileChange", item), "{}"
    if use.name == "Read":
        command, output = f"cat {path}", use.detail["file"]["content"]
    else:
        command, output = use.input["command"], use.output
    item = {"command": ["/bin/bash", "-lc", command], "aggregated_output": output, "exit_code": 0}
    source = f"text(await tools.exec_command({compact({'cmd': command})}));"
    return source, ("CommandExecution", item), compact({"exit_code": 0, "output": output})
