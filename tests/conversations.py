"""Write an Antigravity conversation: its transcript, and the hooks that go with it."""

import json
import os
from datetime import UTC, datetime

from provevi.api import importing
from provevi.capture import hooks, intake
from provevi.capture.gate import Gate

START = 1_790_000_000
PARENT, CHILD, GRANDCHILD = (f"{digit * 8}-0000-4000-8000-{digit * 12}" for digit in "abc")


def stamp(second):
    return datetime.fromtimestamp(second, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Conversation:
    def __init__(self, user, name=PARENT, folders=("/code/shop",), second=START):
        self.name, self.folders, self.second = name, list(folders), second
        logs = user / ".gemini/antigravity-cli/brain" / name / ".system_generated/logs"
        self.path = logs / "transcript_full.jsonl"
        self.steps, self.hooks = [], []
        self.number = self.invocation = 0
        self.said = ""

    def step(self, source, type, content=None, status="DONE", **fields):
        self.second += 1
        head = {"step_index": self.number, "source": source, "type": type, "status": status}
        self.steps.append(head | {"created_at": stamp(self.second), "content": content} | fields)
        self.number += 1
        return self

    def hook(self, event, **fields):
        payload = {"conversationId": self.name, "workspacePaths": self.folders}
        payload |= {"transcriptPath": str(self.path), "modelName": "gemini-test"}
        payload |= {"lastUserInput": self.said, **fields}
        at_ms = self.second * 1000 + 100 + len(self.hooks)
        self.hooks.append((event, json.dumps(payload).encode(), at_ms))
        return self

    def prompt(self, text):
        self.said, self.invocation = text, 0
        metadata = "<ADDITIONAL_METADATA>\nIt is noon.\n</ADDITIONAL_METADATA>"
        content = f"<USER_REQUEST>\n{text}\n</USER_REQUEST>\n{metadata}"
        return self.step("USER_EXPLICIT", "USER_INPUT", content)

    def message(self, sender, text):
        self.invocation = 0
        head = f"[Message] timestamp={stamp(self.second)} sender={sender} priority=HIGH"
        content = f"Note:\n<SYSTEM_MESSAGE>\n{head} content={text}\n</SYSTEM_MESSAGE>"
        return self.step("SYSTEM", "SYSTEM_MESSAGE", content)

    def respond(self, text=None, *calls, usage=(100, 0, 10), injected=0, skipped=0):
        """Each call is a tool's name, its arguments, its output and perhaps a status."""
        which = {"invocationNum": self.invocation, "initialNumSteps": self.number}
        self.invocation += 1
        self.hook("PreInvocation", **which)
        for _ in range(injected):
            self.step("SYSTEM", "CONVERSATION_HISTORY")
        asked = [{"name": name, "args": args} for name, args, *_ in calls]
        counts = zip(("input_tokens", "cache_read_tokens", "output_tokens"), usage, strict=False)
        self.step("MODEL", "PLANNER_RESPONSE", text, tool_calls=asked, **dict(counts))
        self.number += skipped
        for call, (_, _, output, *status) in zip(asked, calls, strict=True):
            times = f"Created At: {stamp(self.second + 1)}\nCompleted At: {stamp(self.second + 3)}"
            self.step("MODEL", "GENERIC", f"{times}\n{output}", *status)
            self.second += 2
            error = output if status else ""
            self.hook("PostToolUse", stepIdx=self.number - 1, toolCall=call, error=error)
        return self.hook("PostInvocation", **which)

    def answer(self, text, idle=True, **options):
        self.respond(text, **options)
        return self.hook("Stop", terminationReason="NO_TOOL_CALL", error="", fullyIdle=idle)

    def spawn(self, name, user):
        output = f'Created:\n{{\n  "conversationId":  "{name}"\n}}'
        self.respond(None, ("invoke_subagent", {"TypeName": "research", "Role": "Reader"}, output))
        child = Conversation(user, name, self.folders, self.second)
        return child.message(self.name, "Read the notes")

    def write(self, path=None):
        path = path or self.path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(json.dumps(step) + "\n" for step in self.steps))
        return path

    def file(self, store):
        return importing.import_files(store, [self.write()])

    def fire(self, store):
        for event, payload, at_ms in self.hooks:
            size, delivery = len(payload), os.urandom(16)
            firing = hooks.Firing(delivery, at_ms, None, size, size, "antigravity", "", payload)
            if admitted := hooks.admit(Gate(store.home), firing._replace(event=event))[0]:
                intake.deliver(store.ledger, admitted, 1000)
