"""A scripted stand-in for the OpenAI Chat Completions API, which knows what it served."""

import json
import random

from tests.live.openai_model import new_id
from tests.live.scripted import QuietHandler, ScriptedModel

MODEL = "mock-model"


def tool(name, /, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"index": 0, "id": new_id("call"), "type": "function", "function": function}


class ChatModel(ScriptedModel):
    """A reply is a text, a tool call, or an HTTP status to refuse with."""

    def __init__(self):
        self.requests, self._usages, self._tools = [], [], []
        super().__init__(Handler, "/v1")

    def totals(self):
        """What was served, under the names that provevi uses."""
        cached = sum(usage["prompt_tokens_details"]["cached_tokens"] for usage in self._usages)
        return {
            "model_calls": len(self._usages),
            "tool_calls": len(self._tools),
            "subagents": self._tools.count("task"),
            "tokens": {
                "input_uncached": sum(usage["prompt_tokens"] for usage in self._usages) - cached,
                "cache_read": cached,
                "output": sum(usage["completion_tokens"] for usage in self._usages),
                "reasoning": sum(
                    usage["completion_tokens_details"]["reasoning_tokens"] for usage in self._usages
                ),
            },
        }

    def answer(self, request):
        """Return a status, and the chunks of the response."""
        with self._lock:
            self.requests.append(request)
            reply = self._next_reply(request)
            if isinstance(reply, int):
                return reply, []
            self._usages.append(usage := make_usage())
            if isinstance(reply, str):
                delta, reason = {"content": reply}, "stop"
            else:
                delta, reason = {"tool_calls": [reply]}, "tool_calls"
                self._tools.append(reply["function"]["name"])
        head = {"id": new_id("chatcmpl"), "object": "chat.completion.chunk", "model": MODEL}
        return 200, [
            head | {"choices": [{"index": 0, "delta": {"role": "assistant"} | delta}]},
            head | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
            head | {"choices": [], "usage": usage},
        ]

    def _next_reply(self, request):
        for message in reversed(request["messages"]):
            for prompt, replies in self._scripts.items():
                if message["role"] == "user" and prompt in json.dumps(message["content"]):
                    return replies.popleft() if replies else "Nothing more to do."
        return "Nothing to do."


class Handler(QuietHandler):
    def do_POST(self):
        body = self.body()
        if self.path != "/v1/chat/completions":
            self.send_error(404)
            return
        status, chunks = self.server.answer(json.loads(body))
        self.send_response(status)
        if not self.begin_events(status):
            return
        for data in (*map(json.dumps, chunks), "[DONE]"):
            self.wfile.write(f"data: {data}\n\n".encode())


def make_usage():
    """Counts that differ, so that a missed call can't make up for a doubled one."""
    uncached, cached, visible, reasoning = (random.randrange(100, 3000) for _ in range(4))
    return {
        "prompt_tokens": uncached + cached,
        "prompt_tokens_details": {"cached_tokens": cached},
        "completion_tokens": visible + reasoning,
        "completion_tokens_details": {"reasoning_tokens": reasoning},
        "total_tokens": uncached + cached + visible + reasoning,
    }
