"""Build small Codex rollouts, in the shapes that the agent writes."""

from datetime import timedelta

from tests.transcripts import START, encode

MODEL = "gpt-5"


def uuid7(number):
    """Ids that sort as their numbers do."""
    return f"01900000-{number:04x}-7000-8000-000000000000"


def tokens(input, cached=0, output=0):
    return {"input_tokens": input, "cached_input_tokens": cached, "output_tokens": output}


class Rollout:
    """Each line comes a second after the last."""

    def __init__(self, number=1, start=START, **meta):
        self.id, self.clock, self.lines = uuid7(number), start, []
        self.add("session_meta", **{"id": self.id, "cwd": "/code/app", "source": "cli", **meta})

    def add(self, kind, /, **payload):
        self.clock += timedelta(seconds=1)
        self.lines.append({"timestamp": self.clock.isoformat(), "type": kind, "payload": payload})
        return self

    def event(self, type, **fields):
        return self.add("event_msg", type=type, **fields)

    def item(self, type, **fields):
        return self.add("response_item", type=type, **fields)

    def completed(self, type, **fields):
        return self.event("item_completed", item={"type": type, **fields})

    def begin(self, number, prompt="Fix it."):
        self.event("task_started", turn_id=uuid7(number)).add("turn_context", model=MODEL)
        return self.completed("UserMessage", content=[{"type": "text", "text": prompt}])

    def answer(self, text="Done."):
        return self.item("message", role="assistant", content=[{"type": "text", "text": text}])

    def record(self, response_id, used=None):
        return self.add("token_usage_record", response_id=response_id, usage=used or tokens(10))

    def counter(self, total, last, **fields):
        info = {"total_token_usage": tokens(total), "last_token_usage": tokens(last)}
        return self.event("token_count", info=info, **fields)

    def repeat(self, parent):
        """Copy another rollout's lines, under new times."""
        for line in parent.lines:
            self.add(line["type"], **line["payload"])
        return self

    def write(self, folder):
        path = folder / f"rollout-2026-09-01T10-00-00-{self.id}.jsonl"
        folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(self.lines))
        return path


def spawned_by(parent):
    return {"source": {"subagent": {"thread_spawn": {"parent_thread_id": parent.id}}}}
