"""The items of both streams, which differ mainly in how they spell names."""

from typing import Any

from msgspec import Struct

from provevi.agents import common
from provevi.agents.codex import tools
from provevi.model.facts import Fact, Field, Status

# The model's name for each tool, by the type of its item or by what the item calls it.
NAMES = {
    "commandexecution": "exec_command",
    "filechange": "apply_patch",
    "websearch": "web_search",
    "imageview": "view_image",
    "imagegeneration": "image_generation",
    "sleep": "sleep",
    "spawnagent": "spawn_agent",
    "wait": "wait_agent",
    "sendinput": "send_input",
    "sendmessage": "send_message",
    "followuptask": "followup_task",
    "resumeagent": "resume_agent",
    "interruptagent": "interrupt_agent",
    "closeagent": "close_agent",
    "listagents": "list_agents",
}
NAMED_BY_TOOL = ("mcptoolcall", "dynamictoolcall", "collabtoolcall", "collabagenttoolcall")
ENDS: dict[str, Status] = {"declined": "denied", "failed": "error", "interrupted": "interrupted"}


class Item(Struct):
    """As `exec --json` writes it."""

    id: str = ""
    type: str = ""
    call_id: str | None = None
    status: Any = None
    text: str | None = None
    message: Any = None
    summary: Any = None
    content: Any = None
    command: Any = None
    source: Any = None
    aggregated_output: str | None = None
    exit_code: int | None = None
    changes: Any = None
    action: Any = None
    path: Any = None
    server: str | None = None
    tool: str | None = None
    arguments: Any = None
    result: Any = None
    content_items: Any = None
    error: Any = None
    prompt: str | None = None
    model: str | None = None
    kind: Any = None
    agent_thread_id: str | None = None
    receiver_thread_ids: list[str] | None = None
    agents_states: dict[str, Any] | None = None

    @property
    def sort(self) -> str:
        return _plain(self.type)

    @property
    def tool_name(self) -> str | None:
        """None unless it is a tool call."""
        if self.server:
            return f"mcp__{self.server}__{self.tool}"
        if self.sort == "subagentactivity":
            return "spawn_agent" if self.kind == "started" else None
        if self.sort in NAMED_BY_TOOL:
            return NAMES.get(_plain(self.tool or ""), self.tool)
        return NAMES.get(self.sort)

    @property
    def spawned(self) -> list[str]:
        threads = [self.agent_thread_id, *(self.receiver_thread_ids or ())]
        return list(filter(None, threads)) if self.tool_name == "spawn_agent" else []

    @property
    def said(self) -> tuple[tuple[Field, str], ...]:
        """What the model wrote, if it is a part of a response."""
        text = self.text or common.text_of([self.summary, self.content])
        if not text or self.sort not in ("reasoning", "agentmessage"):
            return ()
        return (("thinking" if self.sort == "reasoning" else "answer", text),)

    def to_call(self, session: str, completed: bool) -> Fact:
        given = {"command": self.command, "path": self.path, "prompt": self.prompt}
        arguments = self.arguments or self.changes or self.action
        arguments = arguments or {name: value for name, value in given.items() if value} or None
        call = tools.called(self.call_id or self.id, session, self.tool_name, arguments)
        if completed:
            output = [self.aggregated_output, self.result, self.content_items, self.error]
            tools.add_output(call, output)
            call.status = ENDS.get(str(self.status), "error" if self.exit_code else "ok")
        return call


_CAMEL = {
    name: name.split("_")[0] + "".join(word.title() for word in name.split("_")[1:])
    for name in Item.__struct_fields__
}


def from_server(item: dict[str, Any]) -> dict[str, Any]:
    """Return an app-server's item with the names of `Item`."""
    return {name: item[camel] for name, camel in _CAMEL.items() if camel in item}


def _plain(name: str) -> str:
    return name.replace("_", "").lower()
