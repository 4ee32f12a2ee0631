"""A scripted stand-in for the Gemini API, which knows what it served."""

import json
import os
import random

from tests.live.scripted import QuietHandler, ScriptedModel

ROUTE = json.dumps({"complexity_reasoning": "Routine.", "complexity_score": 20})
SUMMARY = "<state_snapshot>The project has helpers for numbers.</state_snapshot>"


def tool(name, /, **arguments):
    return {"functionCall": {"id": os.urandom(4).hex(), "name": name, "args": arguments}}


class GeminiModel(ScriptedModel):
    """A reply is a text, a tool call, or an HTTP status to refuse with."""

    def __init__(self):
        self.next_context = 0  # Extra input tokens for the next scripted reply.
        self._usages, self._tools = [], []
        super().__init__(Handler)

    def totals(self):
        """What was served, under the names that provevi uses."""
        prompt, cached, visible, thoughts = (
            sum(usage[f"{name}TokenCount"] for usage in self._usages)
            for name in ("prompt", "cachedContent", "candidates", "thoughts")
        )
        return {
            "model_calls": len(self._usages),
            "tool_calls": len(self._tools),
            "subagents": self._tools.count("invoke_agent"),
            "tokens": {
                "input_uncached": prompt - cached,
                "cache_read": cached,
                "output": visible + thoughts,
                "reasoning": thoughts,
            },
        }

    def answer(self, request, streaming):
        """Return a status, and the chunks of the response."""
        with self._lock:
            extra = 0
            if streaming:
                reply, extra, self.next_context = self._next_reply(request), self.next_context, 0
            else:
                is_router = "complexity_score" in json.dumps(request.get("generationConfig"))
                reply = ROUTE if is_router else SUMMARY
            if isinstance(reply, int):
                return reply, []
            self._usages.append(usage := make_usage(extra))
            if isinstance(reply, str):
                half = len(reply) // 2 * streaming
                parts = [{"text": text} for text in (reply[:half], reply[half:]) if text]
            else:
                parts = [reply]
                self._tools.append(reply["functionCall"]["name"])
        chunks = [{"candidates": [{"content": {"role": "model", "parts": [p]}}]} for p in parts]
        chunks[-1]["candidates"][0]["finishReason"] = "STOP"
        chunks[-1]["usageMetadata"] = usage
        return 200, chunks

    def _next_reply(self, request):
        for message in reversed(request["contents"]):
            text = "".join(part.get("text", "") for part in message["parts"])
            for prompt, replies in self._scripts.items():
                if message["role"] == "user" and prompt in text:
                    return replies.popleft() if replies else "Nothing more to do."
        return "Nothing to do."


class Handler(QuietHandler):
    def do_POST(self):
        body = self.body()
        if ":countTokens" in self.path:
            self.send(200, "application/json", json.dumps({"totalTokens": len(body) // 4}))
            return
        streaming = ":streamGenerateContent" in self.path
        status, chunks = self.server.answer(json.loads(body), streaming)
        if status != 200:
            error = {"code": status, "message": "Scripted failure."}
            self.send(status, "application/json", json.dumps({"error": error}))
        elif streaming:
            self.send(200, "text/event-stream", *(f"data: {json.dumps(c)}\n\n" for c in chunks))
        else:
            self.send(200, "application/json", json.dumps(chunks[0]))

    def send(self, status, kind, *pieces):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write("".join(pieces).encode())


def make_usage(extra):
    """Counts that differ, so that a missed call can't make up for a doubled one."""
    uncached, cached, visible, thoughts = (random.randrange(100, 3000) for _ in range(4))
    return {
        "promptTokenCount": uncached + cached + extra,
        "cachedContentTokenCount": cached,
        "candidatesTokenCount": visible,
        "thoughtsTokenCount": thoughts,
        "totalTokenCount": uncached + cached + extra + visible + thoughts,
    }
