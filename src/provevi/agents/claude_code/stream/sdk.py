"""The Python SDK's message classes, put back into the shape in which the agent sent them.

They are known by name, so that provevi doesn't depend on the SDK.
"""

from typing import Any

MESSAGES = {
    "UserMessage": "user",
    "AssistantMessage": "assistant",
    "ResultMessage": "result",
    "StreamEvent": "stream_event",
    "RateLimitEvent": "rate_limit_event",
    "ConversationResetMessage": "conversation_reset",
}
BLOCKS = {
    "TextBlock": "text",
    "ThinkingBlock": "thinking",
    "ToolUseBlock": "tool_use",
    "ToolResultBlock": "tool_result",
    "ServerToolUseBlock": "server_tool_use",
    "ServerToolResultBlock": "advisor_tool_result",
}
RENAMED = {"message_id": "id", "model_usage": "modelUsage"}
OF_THE_API_MESSAGE = ("id", "model", "content", "stop_reason", "usage")


def as_sent(message: object) -> object:
    if isinstance(message, dict):  # A hook's input.
        return message
    if isinstance(data := getattr(message, "data", None), dict):  # Any system message.
        return data
    line = _members(message, MESSAGES)
    if line["type"] in ("user", "assistant"):
        if isinstance(line["content"], list):
            line["content"] = [_members(block, BLOCKS) for block in line["content"]]
        inner = {name: line.pop(name) for name in OF_THE_API_MESSAGE if name in line}
        line["message"] = {"role": line["type"]} | inner
    elif "rate_limit_info" in line:
        line["rate_limit_info"] = line["rate_limit_info"].raw
    return line


def _members(value: object, types: dict[str, str]) -> dict[str, Any]:
    name = type(value).__name__
    members = {RENAMED.get(key, key): item for key, item in vars(value).items() if item is not None}
    return {"type": types.get(name, name)} | members
