"""What a transcript says on the user's side: prompts, tools' results and compactions."""

from zlib import crc32

from provevi.agents.claude_code import keys, lines, messages, tool_lines
from provevi.agents.claude_code.lines import Line
from provevi.agents.claude_code.transcript.calls import CallReader
from provevi.agents.claude_code.transcript.place import Facts
from provevi.model.facts import PROMPT, Fact, known, summarise

INTERRUPTED = "[Request interrupted by user"
COMMAND_OUTPUT = ("<local-command-std", "<bash-stdout>", "<bash-stderr>")


class TurnReader(CallReader):
    opened: str | None = None  # The last turn to begin, which a command's output belongs to.
    prompt_id: str | None = None
    mode: str | None = None  # The permission mode at the last prompt.
    compaction: str | None = None
    counts: dict[str, int] = {}
    inline_threads: dict[str, str] = {}  # Version 1 has no agent ids: each line's subagent.

    def _user(self, line: Line) -> Facts:
        blocks = line.message.blocks if line.message else []
        before_ms = self.asked_ms.get(self.thread or "")
        self.asked_ms[self.thread or ""] = self.at
        self.mode = line.permission_mode or self.mode
        if results := [block for block in blocks if block.tool_use_id]:
            for block in results:
                call, *linked = tool_lines.result(line, block, self.session, self.at)
                tool_lines.add_setting(call, self.mode, before_ms)
                yield from (self._place(call), *linked)
            return
        parts = [block.text or f"[{block.type}]" for block in blocks]
        if line.is_compact_summary:
            yield self._compaction_summary(line, "\n".join(parts))
        elif parts and not line.is_meta:
            left = self._take_unanswered()  # Unless a person stopped them, their process died.
            if parts[0].startswith(INTERRUPTED):
                yield from self._end_requests(left, "interrupted")
            yield from self._said(line, parts)

    def _said(self, line: Line, parts: list[str]) -> Facts:
        text = "\n".join(parts)
        if text.startswith(INTERRUPTED):
            yield from self._progress("interrupted")
        elif text.startswith(COMMAND_OUTPUT):
            fact = Fact(
                "turn", self.opened or f"turn:{self.line_id}", self.session, supporting=True
            )
            fact.texts = (("output", text),)
            yield fact
        elif self.thread:
            fact = Fact("subagent", self.thread, self.session, started_ms=self.at)
            fact.summary, fact.texts = summarise(text), (("prompt", text),)
            fact.parent = self.tasks.pop(crc32(text.encode()), None)
            yield fact
        elif not line.is_sidechain:
            # An editor puts blocks of its own in front of what was typed.
            typed = next((part for part in parts if not part.startswith(("<", "["))), text)
            name, summary = messages.sort_of_prompt(text)
            if name == PROMPT:
                name, summary = "notice" if _is_notice(line) else PROMPT, summarise(typed)
            yield self._open_turn(name, summary, text, line.turn_prompt_id or line.prompt_id)

    def _open_turn(self, name: str, summary: str, text: str, prompt_id: str | None) -> Fact:
        fact = Fact("turn", f"turn:{self.line_id}", self.session, texts=(("prompt", text),))
        if name != PROMPT and self.turn and prompt_id and prompt_id == self.prompt_id:
            fact.key = self.turn  # Notices that arrive together share a turn.
            return fact
        fact.name, fact.summary, fact.started_ms = name, summary, self.at
        typed = summary if name == "command" else text
        aliases = keys.prompt(prompt_id), keys.said(self.counts, self.session, typed)
        fact.aliases = tuple(filter(None, aliases))
        self.turn, self.opened, self.prompt_id = fact.key, fact.key, prompt_id
        self.closed = set()
        if name == PROMPT:
            self.inline_threads, self.tasks = {}, {}
        if name in ("command", "shell"):  # Most never reach the model.
            fact.status, fact.ended_ms = "ok", self.at
            self.closed.add(fact.key)
        return fact

    def _blocked(self, text: str) -> Fact:
        """Hooks and telemetry report a prompt that another hook then kept from the model."""
        key = keys.said(self.counts, self.session, text)
        fact = Fact("turn", key, self.session, "blocked", self.at, self.at, "denied")
        fact.summary, fact.texts = summarise(text), (("prompt", text),)
        return fact

    def _compaction(self, line: Line) -> Fact:
        self.compaction = f"event:{self.line_id}"
        found = line.compact_metadata or lines.Compaction()
        event = self._fact("event", self.compaction, "compaction")
        event.status, event.ended_ms, event.turn = "ok", self.at, None  # The summary names it.
        if self.at and 0 < (found.duration_ms or 0) < self.at:
            event.started_ms = self.at - (found.duration_ms or 0)
        event.summary = found.trigger
        event.details = known(
            trigger=found.trigger,
            tokens_before=found.pre_tokens,
            tokens_after=found.post_tokens,
        )
        return event

    def _compaction_summary(self, line: Line, text: str) -> Fact:
        event = self._fact("event", self.compaction or f"event:{self.line_id}", "compaction")
        prompt_id, self.compaction = line.turn_prompt_id or line.prompt_id, None
        event.turn = keys.prompt(prompt_id) or self.turn
        event.status, event.texts = "ok", (("answer", text),)
        if not self.thread:
            event.aliases = (keys.compaction(self.counts, self.session, prompt_id),)
        return event


def _is_notice(line: Line) -> bool:
    if line.prompt_source:
        return line.prompt_source == "system"
    origin = line.origin.get("kind") if isinstance(line.origin, dict) else "human"
    return origin != "human" or line.row_source == "harness"
