"""A Claude Code session of today's format, as every route reports it, one event at a time."""

from typing import NamedTuple

from benchmarks.conversation import compact, text_block
from benchmarks.tool_uses import Tools
from tests.context.sender import Sender
from tests.transcripts import MODEL, hook, otlp_logs, usage

AGENT = "claude-code"
CALLS_IN_A_TURN = 10
TOOLS = 20
OUTPUT_TOKENS = 300


class Event(NamedTuple):
    """What the agent emits at one moment, besides the lines that its file has gained."""

    hooks: tuple[bytes, ...] = ()
    bodies: tuple[tuple[str, str], ...] = ()  # Files, by name.
    logs: bytes = b""


class Working(Sender):
    def __init__(self, text, cwd, start):
        super().__init__(text.uuid(), str(cwd), start)
        self.text, self.tools = text, Tools(text, str(cwd), lambda place: "")
        self.calls = 0
        described = [
            {"name": text.name(), "description": text.prose(25), "input_schema": {"type": "object"}}
            for _ in range(TOOLS)
        ]
        self.shape = {"system": [text_block(text.prose(200))], "tools": described}

    def work(self, calls):
        for _ in range(calls):
            list(self.call())
        return self

    def call(self, use=None):
        """Yield the request, the response that asks for a tool, and the tool's result."""
        text, use, hooks = self.text, use or self.tools.draw(may_delegate=False), ()
        if self.calls % CALLS_IN_A_TURN == 0:
            self.ask(prompt := text.prose(2))
            hooks = (self._hook("UserPromptSubmit", prompt=prompt),)
        self.calls += 1
        name, metadata = text.uuid(), {"user_id": compact({"session_id": self.session})}
        request = self.shape | {"model": MODEL, "messages": self.messages, "metadata": metadata}
        yield Event(hooks, ((f"{name}.request.json", body := compact(request)),))

        used = usage(5, OUTPUT_TOKENS, read=len(body) // 4)
        asked = {"type": "tool_use", "id": use.id, "name": use.name, "input": use.input}
        self.answer(text.prose(1), asked, used=used)
        self.sent[-1] = None  # Only its number is needed.
        message, request_id = self.lines[-1]["message"], self.lines[-1]["requestId"]
        link = {"session_id": self.session, "request_id": request_id, "message_id": message["id"]}
        link |= {"request_file": f"{name}.request.json", "response_file": f"{name}.response.json"}
        response = compact(message | self.messages[-1])
        tool = {"tool_name": use.name, "tool_use_id": use.id}
        yield Event(
            (self._hook("PreToolUse", tool_input=use.input, **tool),),
            (("index.jsonl", compact(link) + "\n"), (link["response_file"], response)),
            self._logs(
                {"event.name": "api_request", "model": MODEL, "request_id": request_id}
                | {key.replace("_input_", "_"): count for key, count in used.items()},
                {"event.name": "tool_decision", "decision": "accept", "source": "config", **tool},
            ),
        )

        self.tell(use.id, use.output)
        self.lines[-1]["toolUseResult"] = use.detail
        yield Event(
            (self._hook("PostToolUse", tool_input=use.input, tool_response=use.detail, **tool),),
            logs=self._logs({"event.name": "tool_result", "success": "true", **tool}),
        )

    def _hook(self, event, **fields):
        return hook(event, self.session, self.cwd, prompt_id=self.prompt_id, **fields)

    def _logs(self, *events):
        return compact(otlp_logs(*events, session=self.session, at=self.clock)).encode()
