"""Build what Gemini CLI writes and sends for one session."""

import json
from datetime import UTC, datetime, timedelta

SESSION = "11111111-2222-4333-8444-555555555555"
MODEL = "gemini-2.5-pro"
START = datetime(2026, 6, 1, 9, tzinfo=UTC)
LOGGED = {"input": "input", "cached": "cached_content", "output": "output", "thoughts": "thoughts"}


def tokens(input=100, cached=60, output=10, thoughts=5):
    return {"input": input, "cached": cached, "output": output, "thoughts": thoughts, "tool": 0}


def use(id, output="a.txt", status="success", name="run_shell_command", args=None, **more):
    response = {"output" if status == "success" else "error": output}
    result = [{"functionResponse": {"id": id, "name": name, "response": response}}]
    args = args or {"command": "ls"}
    return {"id": id, "name": name, "args": args, "status": status, "result": result, **more}


def encode(lines):
    return "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines).encode()


class Chat:
    def __init__(self, id=SESSION, parent=None, project="/code/app"):
        self.id, self.parent, self.project = id, parent, project
        self.now = parent.now if parent else START
        self.hooks, self.logs = [], []
        kind = "subagent" if parent else "main"
        self.lines = [{"sessionId": id, "projectHash": "f0", "startTime": self.time, "kind": kind}]

    @property
    def time(self):
        return self.now.isoformat(timespec="milliseconds")

    def tick(self, seconds=2):
        self.now += timedelta(seconds=seconds)
        return self.time

    def add(self, type, content, seconds=2, **fields):
        id = f"{self.id[:8]}-{len(self.lines)}"
        line = {"id": id, "timestamp": self.tick(seconds), "type": type, "content": content}
        self.lines.append(line | fields)
        return self.lines[-1]

    def hook(self, event, **fields):
        head = {"session_id": self.id, "cwd": self.project, "hook_event_name": event}
        payload = json.dumps(head | {"timestamp": self.tick(0.01)} | fields).encode()
        self.hooks.append((event, payload, int(self.now.timestamp() * 1000)))

    def log(self, name, **attributes):
        prompt_id = f"{self.id}#0" if self.parent else self.id
        head = {"session.id": (self.parent or self).id, "prompt_id": prompt_id}
        head |= {"event.name": f"gemini_cli.{name}", "event.timestamp": self.time}
        self.logs.append(head | attributes)

    def served(self, used, role="main"):
        counts = {f"{LOGGED[name]}_token_count": used[name] for name in LOGGED}
        self.log("api_response", model=MODEL, role=role, duration_ms=5, **counts)

    def prompt(self, text):
        if not self.parent:
            self.hook("BeforeAgent", prompt=text)
            self.log("user_prompt", prompt_length=len(text))
        self.tick()
        self.served(tokens(7, 0, 3, 0), "utility_router")
        self.add("user", [{"text": text}])
        return self

    def reply(self, text="Done.", *uses, used=None):
        """The agent writes a response bare, with its tools scheduled, and with their results."""
        line = self.add("gemini", text, model=MODEL, tokens=used or tokens())
        self.served(line["tokens"])
        if uses:
            scheduled = [each | {"status": "scheduled", "result": None} for each in uses]
            self.lines.append(line | {"toolCalls": scheduled})
            for each in uses:
                call = {"tool_name": each["name"], "tool_input": each["args"]}
                self.hook("BeforeTool", **call)
                self.hook("AfterTool", **call, tool_response={"llmContent": "Seen by a hook."})
            self.lines.append(line | {"toolCalls": [u | {"timestamp": self.tick()} for u in uses]})
            self.add("user", [each["result"][0] for each in uses])
        else:
            self.hook("AfterAgent", prompt_response=text * 2)
        return self

    def telemetry(self):
        def pairs(found):
            kinds = {str: "stringValue", int: "intValue"}
            return [{"key": key, "value": {kinds[type(v)]: v}} for key, v in found.items()]

        resource = {"attributes": pairs({"service.name": "gemini-cli"})}
        logs = [{"logRecords": [{"attributes": pairs(log)} for log in self.logs]}]
        return {"resourceLogs": [{"resource": resource, "scopeLogs": logs}]}

    def write(self, folder):
        name = f"{self.parent.id}/{self.id}" if self.parent else f"session-1-{self.id[:8]}"
        path = folder / f"app/chats/{name}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        if self.project:
            (folder / "app/.project_root").write_text(self.project)
        path.write_bytes(encode(self.lines))
        return path

    def write_document(self, folder):
        """The older format."""
        path = folder / f"app/chats/session-1-{self.id[:8]}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        messages = list({line["id"]: line for line in self.lines[1:]}.values())
        path.write_text(json.dumps(self.lines[0] | {"messages": messages}, indent=2))
        return path


def stream(prompt, call, *pieces, session=SESSION):
    result = call["result"][0]["functionResponse"]["response"]
    total = {"total_tokens": 240, "input_tokens": 207, "cached": 120, "output_tokens": 23}
    events = [
        {"type": "init", "session_id": session},
        {"type": "message", "role": "user", "content": prompt},
        {"type": "tool_use", "tool_id": call["id"], "tool_name": call["name"]}
        | {"parameters": call["args"]},
        {"type": "tool_result", "tool_id": call["id"], "status": "success", **result},
        *({"type": "message", "role": "assistant", "content": p, "delta": True} for p in pieces),
        {"type": "result", "status": "success", "stats": {"models": {MODEL: total}}},
    ]
    times = (START + timedelta(seconds=5 + number) for number in range(len(events)))
    return encode(e | {"timestamp": at.isoformat()} for e, at in zip(events, times, strict=True))
