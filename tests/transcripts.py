"""Build small Claude Code records, in the shapes that the agent writes."""

import json
from datetime import UTC, datetime, timedelta
from itertools import count

START = datetime(2026, 9, 1, 10, tzinfo=UTC)
MODEL = "claude-sonnet-4-5-20250929"  # $3 for a million tokens in, and $15 out.


def usage(input=10, output=5, read=0, write=0, **more):
    return {
        "input_tokens": input,
        "output_tokens": output,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": write,
        **more,
    }


def tool_use(id, name="Bash", **arguments):
    return {"type": "tool_use", "id": id, "name": name, "input": arguments or {"command": "ls"}}


def encode(lines):
    return b"".join(json.dumps(line, ensure_ascii=False).encode() + b"\n" for line in lines)


class Transcript:
    """Each line comes a second after the last. Ids are numbered within `name`."""

    def __init__(self, session="s1", cwd="/code/app", start=START, agent_id=None):
        self.session, self.cwd, self.clock, self.agent_id = session, cwd, start, agent_id
        self.name = agent_id or session
        self.lines = []
        self.prompt_id = None
        self._numbers = count(1)

    def add(self, type, **fields):
        self.clock += timedelta(seconds=1)
        line = {
            "parentUuid": self.lines[-1].get("uuid") if self.lines else None,
            "isSidechain": self.agent_id is not None,
            "type": type,
            "uuid": f"{self.name}-line-{next(self._numbers)}",
            "timestamp": self.clock.isoformat(timespec="milliseconds"),
            "cwd": self.cwd,
            "sessionId": self.session,
            "version": "2.1.358",
            **({"agentId": self.agent_id} if self.agent_id else {}),
            **fields,
        }
        self.lines.append(line)
        return line

    def user(self, content, **fields):
        message = {"role": "user", "content": content}
        return self.add("user", **{"promptId": self.prompt_id, "message": message, **fields})

    def prompt(self, text, id=None, **fields):
        self.prompt_id = id or f"{self.name}-prompt-{next(self._numbers)}"
        return self.user(text, **{"promptSource": None if self.agent_id else "typed", **fields})

    def reply(self, *blocks, id=None, model=MODEL, used=None, **fields):
        """One response, written as one line for each block. A string is a text block."""
        id = id or f"{self.name}-{next(self._numbers)}"
        blocks = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
        stop_reason = "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn"
        for block in blocks:
            message = {"id": f"msg_{id}", "role": "assistant", "model": model, "content": [block]}
            message |= {"stop_reason": stop_reason, "usage": used or usage()}
            line = self.add("assistant", **{"message": message, "requestId": f"req_{id}", **fields})
        return line

    def result(self, id, text, error=False, **fields):
        block = {"type": "tool_result", "tool_use_id": id, "content": text, "is_error": error}
        return self.user([block], **fields)

    def turn(self, prompt="List the files.", output="app.py", answer="There is one."):
        """A prompt, two model calls and one tool call."""
        self.prompt(prompt)
        call = f"toolu_{self.name}_{next(self._numbers)}"
        self.reply("Looking.", tool_use(call))
        self.result(call, output)
        self.reply(answer)
        return self

    def fork(self, session):
        fork = Transcript(session, self.cwd, self.clock)
        fork.lines = [line | {"sessionId": session} for line in self.lines]
        return fork

    def write(self, folder):
        """Write it where the agent would, below a project's folder."""
        side = f"{self.session}/subagents/agent-{self.agent_id}"
        path = folder / f"{side if self.agent_id else self.session}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(self.lines))
        return path


def hook(event, session="s1", cwd="/code/app", **fields):
    payload = {"session_id": session, "cwd": cwd, "hook_event_name": event, **fields}
    return json.dumps(payload).encode()


def otlp_logs(*events, session="s1", at=START):
    """Each event is a dict of attributes, with its `event.name`."""

    def pairs(attributes):
        kinds = {str: "stringValue", int: "intValue", bool: "boolValue"}
        return [{"key": key, "value": {kinds[type(v)]: v}} for key, v in attributes.items()]

    records = [
        {
            "timeUnixNano": str(int(at.timestamp() + number) * 10**9),
            "attributes": pairs({"session.id": session, **event}),
        }
        for number, event in enumerate(events)
    ]
    resource = {"attributes": pairs({"service.name": "claude-code"})}
    return {"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": records}]}]}
