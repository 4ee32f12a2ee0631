"""A span's content: its own texts, and those that its message shares with other activities."""

from contextlib import suppress
from typing import NamedTuple

import msgspec

from provevi.errors import Unreadable
from provevi.export.attributes import Attributes, finish_reason, shown_name
from provevi.export.content import WORD, Veil
from provevi.model.delivery import Excerpt
from provevi.model.facts import Field
from provevi.model.records import ANY, parse
from provevi.model.views import Activity

Part = dict[str, object]


class Exchange(NamedTuple):
    """What an activity was given and what it gave back, as far as they may be shown."""

    input: str | None = None
    output: str | None = None


class Messages:
    """No route links a tool call to the response that asked for it, so their order does."""

    def __init__(self, excerpt: Excerpt, veil: Veil) -> None:
        self._excerpt, self._veil = excerpt, veil
        self._last_call: dict[str | None, Activity] = {}  # Of each turn and subagent.
        self._tools: dict[str, list[Activity]] = {}  # What each model call asked for.
        asking: dict[str | None, Activity] = {}
        in_file = {each.id for each in excerpt.activities if "file" in each.routes}
        for each in excerpt.activities:
            if each.kind == "tool_call" and each.parent and each.parent in asking:
                self._tools.setdefault(asking[each.parent].id, []).append(each)
            # A call that the session's file leaves out, as for a title, is no part of the talk.
            elif each.kind == "model_call" and (each.id in in_file or each.parent not in in_file):
                self._last_call[each.parent] = each
                if _may_ask_for_tools(each):
                    asking[each.parent] = each

    def add(self, attributes: Attributes, activity: Activity) -> Exchange:
        texts = self._excerpt.texts(activity)
        together = 2 if "thinking" in texts and "answer" in texts else 1  # They share an attribute.
        shown = {field: self._veil.content(field, text, together) for field, text in texts.items()}
        found = Exchange(
            shown.get("prompt") or shown.get("input"), shown.get("answer") or shown.get("output")
        )
        if activity.kind == "tool_call":
            attributes["gen_ai.tool.call.arguments"] = shown.pop("input", None)
            if activity.status == "ok":
                attributes["gen_ai.tool.call.result"] = shown.pop("output", None)
        elif activity.kind != "event":
            if parts := _take_parts(shown, {"prompt": "text"}):
                attributes["gen_ai.input.messages"] = _message(role="user", parts=parts)
            parts = _take_parts(shown, {"thinking": "reasoning", "answer": "text"})
            attributes["gen_ai.output.messages"] = self._response(activity, parts)
        attributes |= {f"provevi.{field}": text for field, text in shown.items()}
        return found

    def last_answer(self, activity: Activity) -> str | None:
        """Only some routes give a turn or a subagent an answer of its own."""
        is_over = activity.kind in ("turn", "subagent") and activity.status == "ok"
        last = self._last_call.get(activity.id) if is_over else None
        answer = self._text(last, "answer") if last else None
        return answer and self._veil.text(answer)

    def _text(self, other: Activity, field: Field) -> str | None:
        return self._excerpt.texts(other).get(field)

    def _response(self, activity: Activity, said: list[Part]) -> str | None:
        """Where a backend's limit is near, the tools' own spans have what is left out."""
        calls = [self._tool_part(tool) for tool in self._tools.get(activity.id, ())]
        bare = [{key: v for key, v in call.items() if key != "arguments"} for call in calls]
        # Phoenix shows no output message that lacks a finish reason.
        reason = finish_reason(activity) or "unknown"
        for parts in filter(None, (said + calls, said + bare, said)):
            message = _message(role="assistant", parts=parts, finish_reason=reason)
            if parts is said or self._veil.fits(message):
                return message
        return None

    def _tool_part(self, tool: Activity) -> Part:
        part: Part = {"type": "tool_call", "name": shown_name(tool, self._veil) or "unknown"}
        if WORD.fullmatch(call_id := str(tool.details.get("call_id", ""))):
            part["id"] = call_id
        if given := self._text(tool, "input"):
            part["arguments"] = shown = self._veil.content("input", given)
            with suppress(Unreadable, RecursionError):  # One that was masked whole stays a text.
                part["arguments"] = parse(ANY, shown.encode())
        return part


def _may_ask_for_tools(call: Activity) -> bool:
    if reason := call.details.get("stop_reason"):
        return str(reason).startswith("tool")
    return call.status != "error" and call.details.get("purpose") != "advisor"


def _take_parts(shown: dict[Field, str], types: dict[Field, str]) -> list[Part]:
    return [{"type": type, "content": shown.pop(f)} for f, type in types.items() if f in shown]


def _message(**message: object) -> str:
    # A string, because backends don't show structured values.
    return msgspec.json.encode([message]).decode()
