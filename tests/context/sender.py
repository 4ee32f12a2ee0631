"""A Claude Code transcript with `api-request` lines, and the requests that they stand for."""

import json
from copy import deepcopy
from hashlib import sha256

from provevi.api.context import context
from tests.transcripts import MODEL, Transcript

SYSTEM = [{"type": "text", "text": "You are a careful programmer."}]
TOOLS = [{"name": "Bash", "description": "Run a command.", "input_schema": {"type": "object"}}]


def digest(value):
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return sha256(text.encode()).hexdigest()


def text(words):
    return {"type": "text", "text": words}


def calls(store, session="s1"):
    return [each.id for each in store.show(session).activities if each.kind == "model_call"]


def contexts(store, session="s1"):
    return [context(store, call) for call in calls(store, session)]


def outline(found):
    return [(part.kind, part.text) for part in found.parts]


class Sender(Transcript):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.messages, self.sent, self.model = [], [], MODEL
        self.shape = {"system": SYSTEM, "tools": TOOLS}
        self._base, self._hashes, self._written = None, [], set()

    def note(self, type, **fields):
        """These lines are no part of the chain of parents."""
        self.lines.append({"type": type, "timestamp": self.clock.isoformat(), **fields})

    def ask(self, prompt, *reminders):
        """With reminders, what is sent differs from the line, and gets a blob."""
        self.prompt(prompt)
        self.messages.append({"role": "user", "content": [*map(text, reminders), text(prompt)]})
        return self.blob(self.messages[-1]) if reminders else self

    def blob(self, message):
        self.note("api-request-blob", hash=digest(message), message=message)
        return self

    def tell(self, call, output):
        self.messages.append(deepcopy(self.result(call, output)["message"]))
        return self

    def send(self):
        if (shape := digest(self.shape)) not in self._written:
            self._written.add(shape)
            self.note("api-request-shape", shapeHash=shape, shape=self.shape)
        hashes, name = list(map(digest, self.messages)), f"{self.name}-request-{len(self.sent)}"
        same = [old == new for old, new in zip(self._hashes, hashes, strict=False)]
        keep = [*same, False].index(False)
        mark = {"path": ["messages", len(hashes) - 1, "content", 0], "value": {"type": "ephemeral"}}
        fields = {"id": name, "base": self._base, "keep": keep, "tail": hashes[keep:]}
        params = {"model": self.model}
        self.note("api-request", shapeHash=shape, params=params, cacheControl=[mark], **fields)
        self._base, self._hashes = name, hashes
        self.sent.append(deepcopy(params | self.shape | {"messages": self.messages}))
        self.sent[-1]["messages"][-1]["content"][0]["cache_control"] = mark["value"]
        return self

    def answer(self, *blocks, used=None):
        blocks = [text(block) if isinstance(block, str) else block for block in blocks]
        self.send().reply(*blocks, used=used, model=self.model, requestRef=self._base)
        self.messages.append({"role": "assistant", "content": blocks})
        return self

    def resume(self):
        self._base, self._hashes = None, []
        return self

    def compact(self, summary):
        self.add("system", subtype="compact_boundary", parentUuid=None)
        summary = f"This session is being continued from a previous conversation. {summary}"
        self.user(summary, isCompactSummary=True)
        self.messages = [{"role": "user", "content": [text(summary)]}]
        return self
