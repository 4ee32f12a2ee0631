"""What the app-server's messages say of requests for approval, and of hooks that block a call."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from provevi.agents.codex import keys, rulings
from provevi.agents.codex.lines import member
from provevi.agents.rulings import REFUSAL
from provevi.agents.streams import text_or_none
from provevi.model.facts import ASKED_MS, DECIDED_MS, Detail, Fact, known

BLOCKS = {"preToolUse": rulings.BLOCKED, "permissionRequest": rulings.HOOK_DENIED}


class Requests(Struct):
    waiting: dict[str, str] = {}  # Those that wait for the client, each with its item's id.
    answered: set[str] = set()  # The items whose end will show what the answer was.

    def read(
        self, method: str, request: str, body: dict[str, Any], session: str, at: int | None
    ) -> Iterator[Fact]:
        item = None
        if method.endswith("/requestApproval") and (asked := text_or_none(body.get("itemId"))):
            self.waiting[request], asked_ms = asked, at or body.get("startedAtMs")
            yield _about(asked, session, **{ASKED_MS: asked_ms if type(asked_ms) is int else None})
        elif method == "hook/completed" and member(body, "run", "status") == "blocked":
            yield from _blocked(body["run"], session, at)
        elif method == "serverRequest/resolved":
            item, source = self.waiting.pop(str(body.get("requestId")), None), "User"
        elif method == "item/autoApprovalReview/completed":
            item, source = text_or_none(body.get("targetItemId")), "AutomatedReviewer"
        if item:
            self.answered.add(item)
            yield _about(item, session, decision_source=source, **{DECIDED_MS: at})

    def end(self, item: str, call: Fact) -> None:
        if item in self.answered:
            self.answered.remove(item)
            call.add(agent_decision="denied" if call.status == "denied" else "approved")


def _blocked(run: dict[str, Any], session: str, at: int | None) -> Iterator[Fact]:
    """Such a call has no item, but the id of the hook's run ends with the call's."""
    if phrase := BLOCKS.get(str(run.get("eventName"))):
        item = str(run.get("id")).rpartition(":")[2]
        call = _about(item, session, hook_status="blocked", **{REFUSAL: phrase})
        call.status, call.ended_ms = "denied", at
        yield call


def _about(item: str, session: str, **details: Detail | None) -> Fact:
    return Fact("tool_call", keys.tool(item), session, details=known(**details), supporting=True)
