"""Model calls. No line marks a call's start, so its items are gathered until its usage comes."""

from typing import Literal

from msgspec import Struct

from provevi.agents import common
from provevi.agents.codex import keys
from provevi.agents.codex.gaps import ENCRYPTED_REASONING
from provevi.agents.codex.lines import Counters, Payload, Tokens
from provevi.model.facts import Fact, summarise


class Responses(Struct):
    has_records: bool = False  # Newer versions write one exact record for each response.
    total: Tokens | None = None
    number: int = 0  # Of calls that have ended in this turn.
    after: str = ""  # The last of those: its key, or else its number.
    is_open: bool = False  # Items have come since then.
    bare: str | None = None  # A call whose usage came before its items, as in some versions.
    last: str | None = None
    # A response may have a record and a counter, in either order. The last has had only this one.
    only: Literal["record", "empty record", "counter"] | None = None
    counted: tuple[int, ...] = ()  # What the last counter moved by.
    spent: int | None = None  # The thread's total, as the last record had it.

    def start_turn(self) -> None:
        self.number, self.after, self.is_open, self.bare = 0, "", False, None
        self.only = None

    def key_for_item(self, turn: str) -> str:
        self.is_open = not self.bare
        return self.bare or keys.pending(turn, self.after)

    def end(self, key: str, turn: str) -> tuple[str, ...]:
        """Return the alias under which the call's items were told."""
        aliases = (keys.pending(turn, self.after),) if self.is_open else ()
        self.bare = None if self.is_open or self.has_records else key
        self.is_open, self.last = False, key
        self.advance(key if self.has_records else None)
        return aliases

    def advance(self, key: str | None = None) -> None:
        self.number += 1
        self.after = key or str(self.number)

    def unexplained(self, record: Payload) -> int:
        """Return the tokens that a record's totals hold, and no record in this file does."""
        own, turn, thread = (
            (tokens.input_tokens or 0) + (tokens.output_tokens or 0) if tokens else None
            for tokens in (record.usage, record.turn_token_usage, record.thread_token_usage)
        )
        before, self.spent = self.spent, thread
        if own is None or thread is None:
            return 0
        # The first total may go on from another file's, but not within its turn.
        return max(0, ((turn or 0) if before is None else thread - before) - own)

    def moved_by(self, counters: Counters, inherited: bool) -> Tokens | None:
        """Return one response's tokens from the running total, if it moved.

        The total is repeated often. It may start from the parent's, or fall back to zero.
        """
        before, total, last = self.total, counters.total_token_usage, counters.last_token_usage
        if not total:
            return None
        self.total = total
        restarted = total == last and total != before
        if (
            before
            and not restarted
            and all(a >= b for a, b in zip(total.counts[:4], before.counts, strict=False))
        ):
            used: Tokens | None = total.since(before)
        else:
            used = None if inherited and not before and not self.is_open else last
        return used if used and any(used.counts[:4]) else None


def add_item(call: Fact, item: Payload) -> Fact:
    """Add what one item of its response says to a model call."""
    if item.type == "reasoning":
        if text := common.text_of([item.summary, item.content]):
            call.texts += (("thinking", text),)
        if item.encrypted_content and not item.content:
            call.gaps = (ENCRYPTED_REASONING.name,)
    elif item.type == "message" and (text := common.text_of(item.content)):
        call.texts, call.summary = (*call.texts, ("answer", text)), call.summary or summarise(text)
    if item.type == "message" or item.call_id:  # The API gives no reason, but its last item does.
        call.details = {"stop_reason": "tool_call" if item.call_id else "stop"}
    return call
