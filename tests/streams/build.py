"""Build small streams in the shapes that the agents write, and record them in this process."""

from itertools import count

from provevi.api.streaming import Recording
from provevi.model.records import Record
from tests.rollouts import MODEL, uuid7
from tests.transcripts import START, encode

KEY = "ghp_" + "a1B2c3D4e5F6" * 3
START_MS = round(START.timestamp() * 1000)
THREAD = uuid7(1)

_numbers = count()


def record(agent, *parts, folder=None):
    """Each part is bytes, or a list of messages. Return the warnings."""
    warnings = []
    recording = Recording(agent, warnings.append, folder)
    for part in parts:
        recording.write(part if isinstance(part, bytes) else encode(part))
    recording.close()
    return warnings


def stored(store):
    store.take_in()
    records = (Record.from_body(entry.body) for entry in store.ledger.entries_from(0))
    return [each for each in records if each.origin.route == "stream"]


def counts(store):
    found = store.usage().totals
    calls = found.prompts, found.model_calls, found.tool_calls, found.incomplete_calls
    return *calls, found.tokens.input_uncached, found.tokens.output


def exclude(home, *folders):
    home.create()
    home.config.write_text(f"[privacy]\nexclude = {list(folders)}\n")


def claude(type, session="s1", **fields):
    return {"type": type, "session_id": session, "uuid": f"u{next(_numbers)}", **fields}


def init(cwd="/code/app", **fields):
    return claude("system", subtype="init", cwd=cwd, written_at=START.isoformat(), **fields)


def partial(type, lane=None, **fields):
    return claude("stream_event", event={"type": type, **fields}, parent_tool_use_id=lane)


def stream_of(transcript, partials=False):
    """What `stream-json` shows of a transcript of one turn."""
    lines, messages = [init()], {}
    written = transcript.lines[1:]
    for line, after in zip(written, [*written[1:], {"message": {}}], strict=True):
        message = final = line["message"]
        if line["type"] == "assistant":
            message = final | {"stop_reason": None, "usage": final["usage"] | {"output_tokens": 1}}
            if partials and final["id"] not in messages:
                lines.append(partial("message_start", message=message | {"content": []}))
            messages[final["id"]] = final
        about = {"timestamp": line["timestamp"], "request_id": line.get("requestId")}
        lines.append(claude(line["type"], message=message, **about))
        if partials and "id" in final and after["message"].get("id") != final["id"]:
            delta = {"stop_reason": final["stop_reason"]}
            lines.append(partial("message_delta", delta=delta, usage=final["usage"]))
    used = {
        name: sum(message["usage"][f"{name}_tokens"] for message in messages.values())
        for name in ("input", "output")
    }
    by_model = {final["model"]: {f"{name}Tokens": total for name, total in used.items()}}
    usages = {"usage": {"output_tokens": used["output"]}, "modelUsage": by_model}
    return [*lines, claude("result", result="Done.", written_at=line["timestamp"], **usages)]


def exec_run(*commands, total=None, thread=THREAD):
    """Without `total`, the run was killed."""
    lines = [{"type": "thread.started", "thread_id": thread}, {"type": "turn.started"}]
    for number, command in enumerate(commands):
        item = {"id": f"item_{number}", "type": "command_execution", "command": command}
        done = {"status": "completed", "aggregated_output": f"Ran {command}", "exit_code": 0}
        lines += [{"type": "item.started", "item": item}]
        lines += [{"type": "item.completed", "item": item | done}]
    return lines + ([{"type": "turn.completed", "usage": total}] if total else [])


class Server:
    """One thread's notifications. Several threads may share `lines`."""

    def __init__(self, number=1, lines=None):
        self.id, self.lines, self.turn_id = uuid7(number), [] if lines is None else lines, None
        self.total = {"inputTokens": 0, "outputTokens": 0}

    def tell(self, method, **params):
        params = {"threadId": self.id, "turnId": self.turn_id, **params}
        at_ms = START_MS + 1000 * len(self.lines)
        self.lines.append({"method": method, "params": params, "emittedAtMs": at_ms})
        return self

    def start(self, cwd="/code/app", **fields):
        thread = {"id": self.id, "sessionId": self.id, "cwd": cwd, "model": MODEL, **fields}
        self.lines.append({"id": len(self.lines), "result": {"thread": thread}})
        return self

    def item(self, type, id="item", **fields):
        return self.tell("item/completed", item={"type": type, "id": id, **fields})

    def begin(self, number, prompt="Fix it.", root=None):
        self.turn_id = uuid7(number)
        self.tell("turn/started", turn={"id": self.turn_id, "rootTurnId": uuid7(root or number)})
        return self.item("userMessage", content=[{"type": "text", "text": prompt}])

    def spend(self, input, output, response_id=None):
        self.last = {"inputTokens": input, "outputTokens": output}
        self.total = {name: self.total[name] + used for name, used in self.last.items()}
        if response_id:
            self.tell("rawResponse/completed", responseId=response_id, usage=self.last)
        return self.repeat_total()

    def repeat_total(self):
        usage = {"total": self.total, "last": self.last}
        return self.tell("thread/tokenUsage/updated", tokenUsage=usage)

    def end(self, status="completed"):
        return self.tell("turn/completed", turn={"id": self.turn_id, "status": status})
