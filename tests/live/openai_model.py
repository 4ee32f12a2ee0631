"""A scripted stand-in for the OpenAI Responses API, which knows what it served."""

import json
import random
import secrets
import threading
from contextlib import suppress
from dataclasses import dataclass, field

from tests.live.scripted import QuietHandler, ScriptedModel

TITLE = "Work on the stats module"
TOOL_CALLS = ("function_call", "custom_tool_call")


@dataclass(frozen=True)
class Reply:
    items: list
    after: threading.Event | None = None
    status: int = 200
    completes: bool = True
    asked_for: threading.Event = field(default_factory=threading.Event)


@dataclass(frozen=True)
class Call:
    body: bytes
    metadata: dict  # What Codex says of the request: `thread_id`, `thread_source` and more.
    response: dict  # It has `usage` only if it completed.

    @property
    def request(self):
        return json.loads(self.body)


def say(*items, after=None):
    """Script a reply of items or plain strings. It is held back until `after` is set."""
    return Reply([text(item) if isinstance(item, str) else item for item in items], after)


def cut_off(*items):
    """Script a stream that ends early. Codex tries again."""
    return Reply(list(items), completes=False)


def refuse(status):
    """Script an HTTP error. Codex tries again after a 500, and ends the turn after a 400."""
    return Reply([], status=status, completes=False)


def text(words):
    content = [{"type": "output_text", "text": words}]
    return {"type": "message", "id": new_id("msg"), "role": "assistant", "content": content}


def thinking(words):
    return {
        "type": "reasoning",
        "id": new_id("rs"),
        "summary": [{"type": "summary_text", "text": words}],
        "encrypted_content": secrets.token_hex(12),
    }


def tool(name, namespace=None, /, **arguments):
    call = {"type": "function_call", "id": new_id("fc"), "call_id": new_id("call"), "name": name}
    return call | {"namespace": namespace, "arguments": json.dumps(arguments)}


def text_tool(name, words):
    """A call to a tool whose input is free text."""
    call = {"type": "custom_tool_call", "id": new_id("ctc"), "call_id": new_id("call")}
    return call | {"name": name, "input": words}


def new_id(prefix):
    return f"{prefix}_{secrets.token_hex(12)}"


class OpenAIModel(ScriptedModel):
    def __init__(self):
        self.calls = []  # Failed ones too.
        super().__init__(Handler, "/v1")

    def received(self, words):
        return any(words.encode() in call.body for call in self.calls)

    def totals(self):
        """What was served, under the names that provevi uses."""
        usages = [call.response["usage"] for call in self.calls if "usage" in call.response]
        items = [item for call in self.calls for item in call.response["output"]]
        threads = {
            call.metadata["thread_id"]: call.metadata["thread_source"] for call in self.calls
        }
        cached = sum(usage["input_tokens_details"]["cached_tokens"] for usage in usages)
        return {
            "model_calls": len(usages),
            "tool_calls": sum(item["type"] in TOOL_CALLS for item in items),
            "subagents": list(threads.values()).count("subagent"),
            "tokens": {
                "input_uncached": sum(usage["input_tokens"] for usage in usages) - cached,
                "cache_read": cached,
                "output": sum(usage["output_tokens"] for usage in usages),
                "reasoning": sum(
                    usage["output_tokens_details"]["reasoning_tokens"] for usage in usages
                ),
            },
        }

    def answer(self, body, metadata):
        request = json.loads(body)
        with self._lock:
            reply = self._next_reply(request, metadata)
            for item in reply.items:
                if item["type"] == "message":
                    item["phase"] = "final_answer" if item is reply.items[-1] else "commentary"
            response = {"id": new_id("resp"), "model": request["model"], "output": reply.items}
            if reply.completes:
                response |= {"status": "completed", "usage": make_usage()}
            self.calls.append(Call(body, metadata, response))
        reply.asked_for.set()
        if reply.after:
            reply.after.wait()
        return reply.status, response

    def _next_reply(self, request, metadata):
        if metadata["thread_source"] == "thread_title":
            return say(json.dumps({"title": TITLE}))
        if metadata["request_kind"] == "compaction":  # Codex does it on a change of model, too.
            return say("Some work was done.")
        for item in reversed(request["input"]):
            if item.get("role") == "user" or item.get("type") == "agent_message":
                for prompt, replies in self._scripts.items():
                    if json.dumps(prompt)[1:-1] in json.dumps(item["content"]):
                        return replies.popleft() if replies else say("Nothing more to do.")
        return say("Nothing to do.")


class Handler(QuietHandler):
    def do_POST(self):
        body = self.body()
        if self.path != "/v1/responses":
            self.send_error(404)
            return
        # The app-server's own threads name no source.
        metadata = {"thread_source": "user"} | json.loads(self.headers["x-codex-turn-metadata"])
        status, response = self.server.answer(body, metadata)
        with suppress(ConnectionError):  # Some tests kill the agent.
            self.send_response(status)
            self.send_header("x-request-id", new_id("req"))
            if not self.begin_events(status):
                return
            for event in stream_events(response):
                self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())


def make_usage():
    """Counts that differ, so that a missed call can't make up for a doubled one."""
    uncached, cached, visible, reasoning = (random.randrange(100, 3000) for _ in range(4))
    return {
        "input_tokens": uncached + cached,
        "input_tokens_details": {"cached_tokens": cached},
        "output_tokens": visible + reasoning,
        "output_tokens_details": {"reasoning_tokens": reasoning},
        "total_tokens": uncached + cached + visible + reasoning,
    }


def stream_events(response):
    yield {"type": "response.created", "response": {key: response[key] for key in ("id", "model")}}
    for index, item in enumerate(response["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        emptied = {key: [] for key in ("content", "summary") if key in item}
        yield {"type": "response.output_item.added", "item": item | emptied} | place
        for part in item.get("content", []):
            yield {"type": "response.output_text.delta", "delta": part["text"]} | place
        yield {"type": "response.output_item.done", "item": item} | place
    if "usage" in response:
        yield {"type": "response.completed", "response": response}
