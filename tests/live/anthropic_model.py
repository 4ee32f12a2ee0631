"""A scripted stand-in for the Anthropic Messages API, which knows what it served."""

import json
import random
import secrets
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from tests.live.scripted import QuietHandler, ScriptedModel

TITLE = "Work on the stats module"
BLOCK_SECONDS = 0.05  # A pause after each block lets tools start mid-response, as in real use.
TOKEN_FIELDS = {
    "input_uncached": "input_tokens",
    "cache_read": "cache_read_input_tokens",
    "cache_write": "cache_creation_input_tokens",
    "output": "output_tokens",
}


@dataclass(frozen=True)
class Reply:
    blocks: list
    after: threading.Event | None = None


@dataclass(frozen=True)
class Call:
    request: dict
    response: dict
    subagent: str | None


def say(*blocks, after=None):
    """Script a reply of blocks or plain strings. It is held back until `after` is set."""
    return Reply([text(block) if isinstance(block, str) else block for block in blocks], after)


def text(words):
    return {"type": "text", "text": words}


def thinking(words):
    return {"type": "thinking", "thinking": words, "signature": secrets.token_hex(12)}


def tool(name, /, **arguments):
    return {"type": "tool_use", "id": new_id("toolu"), "name": name, "input": arguments}


def new_id(prefix):
    return f"{prefix}_01{secrets.token_hex(11)}"


class AnthropicModel(ScriptedModel):
    def __init__(self):
        self.calls = []
        super().__init__(Handler)

    def received(self, words):
        return any(words in json.dumps(call.request["messages"]) for call in self.calls)

    def totals(self):
        """What was served, under the names that provevi uses."""
        responses = [call.response for call in self.calls]
        blocks = [block for response in responses for block in response["content"]]
        return {
            "model_calls": len(responses),
            "tool_calls": sum(block["type"] == "tool_use" for block in blocks),
            "subagents": len({call.subagent for call in self.calls} - {None}),
            "tokens": {
                name: sum(response["usage"][field] for response in responses)
                for name, field in TOKEN_FIELDS.items()
            },
        }

    def answer(self, request, subagent):
        with self._lock:
            reply = self._next_reply(request)
            response = build_message(request["model"], reply.blocks)
            self.calls.append(Call(request, response, subagent))
        if reply.after:
            reply.after.wait()
        return response

    def _next_reply(self, request):
        if "title" in json.dumps(request.get("output_config", {})):
            return say(json.dumps({"title": TITLE}))
        if not request.get("tools"):  # Another call that the agent makes for itself.
            return say("OK")
        for said in reversed(list(user_texts(request))):
            for prompt, replies in self._scripts.items():
                if prompt in said and replies:
                    return replies.popleft()
        return say("Nothing more to do.")


class Handler(QuietHandler):
    def do_POST(self):
        request = json.loads(self.body())
        if self.path.partition("?")[0] != "/v1/messages" or not request.get("stream"):
            self.send_error(404)
            return
        response = self.server.answer(request, self.headers["x-claude-code-agent-id"])
        with suppress(ConnectionError):  # Some tests kill the agent.
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.send_header("request-id", new_id("req"))
            self.end_headers()
            for event in stream_events(response):
                self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
                if event["type"] == "content_block_stop":
                    time.sleep(BLOCK_SECONDS)


def user_texts(request):
    for message in request["messages"]:
        if message["role"] == "user":
            content = message["content"]
            blocks = [text(content)] if isinstance(content, str) else content
            yield from (block["text"] for block in blocks if block["type"] == "text")


def build_message(model, blocks):
    uses_tools = any(block["type"] == "tool_use" for block in blocks)
    return {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": blocks,
        "stop_reason": "tool_use" if uses_tools else "end_turn",
        "stop_sequence": None,
        # Counts that differ, so that a missed call can't make up for a doubled one.
        "usage": {field: random.randrange(100, 3000) for field in TOKEN_FIELDS.values()},
    }


def stream_events(message):
    """Split a message as the real API does: the output count is final only in `message_delta`."""
    usage = message["usage"]
    opening = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message | opening}
    for index, block in enumerate(message["content"]):
        if block["type"] == "tool_use":
            emptied = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        else:
            emptied = {field: "" for field in block if field != "type"}
            deltas = [{"type": f"{field}_delta", field: block[field]} for field in emptied]
        yield {"type": "content_block_start", "index": index, "content_block": block | emptied}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": usage}
    yield {"type": "message_stop"}
