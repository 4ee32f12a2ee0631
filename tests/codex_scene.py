"""One made-up Codex session, told on every route in the shapes that the agent uses."""

import itertools
import json
import struct
from datetime import timedelta

import zstandard

from provevi.api import importing
from tests import feed
from tests.rollouts import MODEL, Rollout, spawned_by, tokens, uuid7
from tests.transcripts import START

ROUTES = ("file", "hook", "otlp", "body")
TITLE_PROMPT = "Generate a concise, single-line task title for this.\n\nUser prompt:\n"


class Bundle:
    def __init__(self, root):
        self.root, self.events, self.payloads = root, [], []

    def payload(self, value):
        self.payloads.append(json.dumps(value).encode())
        return {"raw_payload_id": f"raw_payload:{len(self.payloads)}", "shard": 1}

    def frames(self):
        for number, body in enumerate(self.payloads, 1):
            name = f"raw_payload:{number}".encode()
            yield struct.pack("<HQ", len(name), len(body)) + name + body

    def make_folder(self, parent, version=3):
        folder = parent / f"trace-t{self.root}-{self.root}"
        (folder / "payloads").mkdir(parents=True, exist_ok=True)
        manifest = {"trace_id": f"t{self.root}", "root_thread_id": self.root}
        (folder / "manifest.json").write_text(json.dumps(manifest | {"schema_version": version}))
        return folder

    def write(self, parent, sharded=True):
        folder = self.make_folder(parent)
        (folder / "trace.jsonl").write_text("".join(json.dumps(e) + "\n" for e in self.events))
        if sharded:
            packed = zstandard.compress(b"".join(self.frames()))
            (folder / "payloads/000001.zst").write_bytes(packed)
        for number, body in enumerate(() if sharded else self.payloads, 1):
            (folder / f"payloads/{number}.json").write_text(json.dumps(json.loads(body), indent=2))
        return folder


class Scene:
    def __init__(self, folder="/code/app", start=START, first_id=1):
        self.folder, self.clock, self.numbers = folder, start, itertools.count(first_id)
        self.hooks, self.logs, self.rollouts, self.bundles = [], [], [], []
        self.truth = dict.fromkeys(("model_calls", "tool_calls", "prompts", "subagents"), 0)
        self.truth |= {"incomplete_calls": 0, "nested_tool_calls": 0, "tokens": 0}
        self.main = Thread(self)

    def tick(self):
        self.clock += timedelta(milliseconds=50)
        return round(self.clock.timestamp() * 1000)

    def title(self, prompt, title="Fix the build"):
        """The call that names the session, in a thread that has no file and fires no hooks."""
        thread = Thread(self, hidden=True)
        thread.log("user_prompt", prompt=TITLE_PROMPT + prompt)
        thread.log("agent_response", response=json.dumps({"title": title}))
        thread.respond(prompt=TITLE_PROMPT + prompt, source="thread_title")

    def steps(self, store, folder, route):
        """The deliveries of one route, in their order."""
        if route == "hook":
            return [lambda h=h: feed.hook(store, *h, agent="codex") for h in self.hooks]
        if route == "otlp":
            return [lambda log=log: feed.otlp(store, request(log)) for log in self.logs]
        written = self.rollouts if route == "file" else self.bundles
        return [lambda w=w: importing.import_files(store, [w.write(folder)]) for w in written]

    def feed(self, store, folder, *routes):
        for route in routes or ROUTES:
            for step in self.steps(store, folder, route):
                step()
            store.refresh()

    def interleave(self, store, folder, chance, most):
        """Feed up to `most` steps of one route at a time, and yield once each lot is indexed."""
        queues = [self.steps(store, folder, route) for route in ROUTES]
        while queues := [queue for queue in queues if queue]:
            queue = chance.choice(queues)
            for _ in range(min(len(queue), chance.randint(1, most))):
                queue.pop(0)()
            yield store.refresh()


class Thread:
    def __init__(self, scene, parent=None, hidden=False):
        self.scene, self.parent, self.hidden, self.turn = scene, parent, hidden, None
        meta = {"cwd": scene.folder}
        if parent:
            meta |= spawned_by(parent) | {"session_id": scene.main.id}
        self.rollout = Rollout(next(scene.numbers), scene.clock - timedelta(seconds=1), **meta)
        self.id, self.bundle = self.rollout.id, parent.bundle if parent else Bundle(self.rollout.id)
        scene.rollouts += [] if hidden else [self.rollout]
        scene.bundles += [] if parent else [self.bundle]
        self.log("conversation_starts", sandbox_policy="read-only" if hidden else "workspace-write")
        about = {"thread_id": self.id, "session_source": meta.get("source", "exec"), **meta}
        self.trace("thread_started", metadata_payload=self.bundle.payload(about))
        self.starting = "startup"  # The hook that says so fires from inside the first turn.

    @property
    def file(self):
        self.scene.tick()
        self.rollout.clock = self.scene.clock - timedelta(seconds=1)
        return self.rollout

    def hook(self, event, **fields):
        payload = {"session_id": self.bundle.root, "cwd": self.scene.folder, "turn_id": self.turn}
        payload |= {"hook_event_name": event, "agent_id": self.parent and self.id, **fields}
        if not self.hidden:
            self.scene.hooks.append((json.dumps(payload).encode(), self.scene.tick()))

    def log(self, name, **attributes):
        self.scene.tick()
        when = {"event.name": f"codex.{name}", "event.timestamp": self.scene.clock.isoformat()}
        self.scene.logs.append({"conversation.id": self.id, "model": MODEL, **when, **attributes})

    def trace(self, type, **fields):
        place = {"thread_id": self.id, "codex_turn_id": self.turn}
        event = {"wall_time_unix_ms": self.scene.tick(), "payload": {"type": type, **fields}}
        self.bundle.events.append(place | event)

    def begin(self):
        self.turn = uuid7(next(self.scene.numbers))
        self.file.event("task_started", turn_id=self.turn)
        if source := self.starting:
            event, turn = ("SubagentStart", self.turn) if self.parent else ("SessionStart", None)
            self.hook(event, source=source, turn_id=turn)
        self.starting = None
        self.file.add("turn_context", model=MODEL)
        return self

    def resume(self):
        self.starting = "resume"
        return self

    def warm_up(self):
        """Over a WebSocket, Codex first sends its instructions and asks for no output."""
        self.log("websocket_request", duration_ms="3")
        counts = {"input_token_count": 9000, "cached_token_count": 0, "output_token_count": 0}
        self.log("sse_event", **{"event.kind": "response.completed", **counts})
        return self

    def prompt(self, text="Fix it.", blocked=False):
        self.hook("UserPromptSubmit", prompt=text)
        if not blocked:
            self.file.completed("UserMessage", content=[{"type": "text", "text": text}])
            self.log("user_prompt", prompt=text)
            self.scene.truth["prompts"] += not self.parent
        return self

    def request(self, refusals=0, prompt="Fix it.", source="user", over="api"):
        self.hook("PreModelRequest", model=MODEL, kind="sampling")
        about = {"thread_source": source, "turn_started_at_unix_ms": self.scene.tick()}
        metadata = {"thread_id": self.id, "x-codex-turn-metadata": json.dumps(about)}
        body = {"model": MODEL, "input": [{"content": prompt}], "client_metadata": metadata}
        self.inference = {"inference_call_id": f"i{next(self.scene.numbers)}"}
        sent = self.bundle.payload(body)
        self.trace("inference_started", model=MODEL, request_payload=sent, **self.inference)
        for attempt in range(refusals):
            self.log("api_request", attempt=attempt, **{"error.message": "http 500"})
        self.log(f"{over}_request", attempt=refusals, duration_ms="20")
        self.scene.truth["incomplete_calls"] += refusals
        return self

    def fail(self, status="failed", said=None):
        self.request()
        if said:
            self.file.answer(said)
        self.hook("PostModelRequest", model=MODEL, status=status, error="stream cut")
        self.trace(f"inference_{status}", error="stream cut", **self.inference)
        self.log("sse_event", **{"event.kind": "response.completed", "error.message": "stream cut"})
        self.scene.truth["incomplete_calls"] += 1
        return self

    def respond(self, text="Done.", used=None, **request):
        self.request(**request)
        number = next(self.scene.numbers)
        response, used = f"resp_{number}", used or tokens(100 + number, 40, 7)
        self.file.answer(text).record(response, used)
        done = {"response_id": response, "token_usage": used}
        self.hook("PostModelRequest", model=MODEL, status="completed", **done)
        self.bundle.payload({**done, "output_items": [{"type": "message", "content": text}]})
        self.trace("inference_completed", response_id=response, **self.inference)
        names = ("input_token_count", "cached_token_count", "output_token_count")
        counts = dict(zip(names, map(str, used.values()), strict=True))
        self.log("sse_event", ttft_ms=5, **{"event.kind": "response.completed", **counts})
        self.scene.truth["model_calls"] += 1
        self.scene.truth["tokens"] += used["input_tokens"] + used["output_tokens"]
        return self

    def cell(self, command="ls", output="a.txt", decision="approved", asked=False, whole=None):
        """A command inside a code-mode call. One that is denied leaves no line in the file."""
        outer, inner = (f"{kind}{next(self.scene.numbers)}" for kind in ("call_", "exec-"))
        self._issue("custom_tool_call", call_id=outer, name="exec", input="run()")
        began = self.scene.tick()
        self._start(outer, "exec")
        self.trace("code_cell_started", runtime_cell_id=outer, model_visible_call_id=outer)
        self._start(inner, "exec_command", requester={"runtime_cell_id": outer})
        use = {"tool_name": "Bash", "tool_input": {"command": command}}
        self.hook("PreToolUse", tool_use_id=inner, **use)
        if asked:
            self.hook("PermissionRequest", **use)
        self.log("tool_decision", call_id=inner, tool_name="exec_command", decision=decision)
        result = {"type": "error", "error": "exec_command rejected by user"}
        if decision == "approved":
            self.file.completed("CommandExecution", id=inner, aggregated_output=output)
            self.hook("PostToolUse", tool_use_id=inner, tool_response=output, **use)
            value = {"chunk_id": "c", "output": whole or output}
            result = {"type": "code_mode_response", "value": value}
        self.trace(
            "tool_call_ended",
            tool_call_id=inner,
            status="completed",
            result_payload=self.bundle.payload(result),
        )
        self.file.item("custom_tool_call_output", call_id=outer, output="Script completed")
        took = self.scene.tick() - began + 50
        self.log("tool_result", call_id=outer, tool_name="exec", duration_ms=took, output="")
        self.scene.truth["tool_calls"] += 1
        self.scene.truth["nested_tool_calls"] += 1
        return self

    def spawn(self, fails=False):
        call = f"call_{next(self.scene.numbers)}"
        self._issue("function_call", call_id=call, name="spawn_agent", arguments="{}")
        self._start(call, "spawn_agent")
        use = {"tool_use_id": call, "tool_name": "collaborationspawn_agent"}
        self.hook("PreToolUse", **use)
        self.scene.truth["tool_calls"] += 1
        if fails:
            return self
        self.hook("PostToolUse", tool_response="{}", **use)
        child = Thread(self.scene, self)
        self.file.completed("SubAgentActivity", id=call, kind="started", agent_thread_id=child.id)
        self.log("tool_result", call_id=call, tool_name="spawn_agent", output="{}")
        self.scene.truth["subagents"] += 1
        return child.begin()

    def end(self, status="ok"):
        if status == "ok":
            self.hook("SubagentStop" if self.parent else "Stop")
            about = {"turn.id": self.turn, "agent.type": "subagent" if self.parent else "main"}
            self.log(
                "agent_response",
                **about,
                **{"parent.conversation.id": self.parent and self.parent.id},
            )
        elif status == "interrupted":
            self.hook("Interrupt")
        error = {"message": "stream cut"} if status == "error" else None
        self.file.event("turn_aborted" if status == "interrupted" else "task_complete", error=error)
        return self

    def _issue(self, type, **fields):
        """A call is an item of the last response, so its line comes before that one's usage."""
        lines = self.file.item(type, **fields).lines
        at = max(n for n, line in enumerate(lines) if line["type"] == "token_usage_record")
        lines.insert(at, lines.pop())

    def _start(self, call, name, **fields):
        invocation = self.bundle.payload({"tool_name": name, "payload": {"input": "run()"}})
        self.trace("tool_call_started", tool_call_id=call, invocation_payload=invocation, **fields)


def request(*logs):
    records = [
        {
            "attributes": [
                {"key": k, "value": {"stringValue": str(v)}}
                for k, v in log.items()
                if v is not None
            ]
        }
        for log in logs
    ]
    scope = {"scope": {"name": "codex_otel.log_only"}, "logRecords": records}
    return {"resourceLogs": [{"scopeLogs": [scope]}]}


def improvised(chance, **options):
    """A session of chance: retries, denials, nested subagents and a title."""
    scene = Scene(**options)

    def work(thread, depth):
        for _ in range(chance.randint(1, 3)):
            if chance.random() < 0.3:
                thread.fail()
            thread.respond(refusals=chance.choice([0, 0, 2]))
            if depth < 2 and chance.random() < 0.3:
                work(thread.spawn().prompt("Look."), depth + 1)
            elif chance.random() < 0.7:
                thread.cell(decision=chance.choice(["approved", "denied"]), asked=True)
        thread.respond().end()

    for number in range(chance.randint(1, 3)):
        scene.main.begin().prompt()
        if number == 0:
            scene.title("Fix it.")
        work(scene.main, 0)
    return scene
