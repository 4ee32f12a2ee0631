"""The model calls of one stream.

Only partial messages give a call's final output count. What the results add up to beyond the
known counts is put on calls that stand in until a better route tells of the session's calls.
"""

from collections.abc import Iterator

from msgspec import Struct, field
from msgspec.structs import replace

from provevi.agents.claude_code import keys, messages
from provevi.agents.claude_code.messages import ApiUsage, Message
from provevi.agents.common import Count
from provevi.model.facts import Fact, Status, Usage, known

FINAL_USAGE = "final_usage"  # The name of the declared gap.
MAIN = ""  # A subagent's lane is the id of the tool call that started it.


class ModelUsage(Struct, rename="camel", gc=False):
    input_tokens: Count = None
    cache_read_input_tokens: Count = None
    cache_creation_input_tokens: Count = None
    output_tokens: Count = None
    cache_creation_ephemeral_1h_input_tokens: Count = field(
        name="cacheCreationEphemeral1hInputTokens", default=None
    )

    def to_usage(self) -> Usage:
        return Usage(
            self.input_tokens,
            self.cache_read_input_tokens,
            self.cache_creation_input_tokens,
            self.output_tokens,
            cache_write_1h=self.cache_creation_ephemeral_1h_input_tokens,
        )


class Call(Struct):
    id: str
    model: str
    usage: Usage
    answered: bool = False  # A tool's result has followed, so a failure is the next call's.
    ended: bool = False

    @property
    def stand_in(self) -> str:
        """Until it has ended, it may be a call that no other route has an id for."""
        return f"streamed:{self.id}"


class Calls(Struct):
    session: str = ""
    lanes: dict[str, Call] = {}  # The last call of each.
    counted: dict[str, list[int]] = {}  # For each model, what facts have said.
    reported: dict[str, list[int]] = {}  # And what the results have.
    totals: dict[str, list[int]] = {}  # The last result's running total.
    shown: dict[str, list[int]] = {}  # The difference, as this process's stand-ins have it.
    unassigned: int = 0  # Output of the main thread that no fact has.
    carriers: dict[str, Call] = {}  # The main thread's, and one for each model of subagents.
    owner: str | None = None  # Names those stand-ins.

    def told(self, lane: str, message: Message, request_id: str | None) -> Iterator[Fact]:
        """Take a response's opening, or one of its blocks."""
        call = self.lanes.get(lane)
        if not call or call.id != message.id:
            yield from self.end(lane, "ok")
            usage = message.usage.to_usage() if message.usage else Usage()
            usage.output = usage.reasoning = None  # The opening counts.
            call = self.lanes[lane] = Call(message.id or "", message.model or "unknown", usage)
            _add(self.counted, call.model, usage)
        fact = messages.model_calls(message, call.stand_in, self.session, request_id)[0]
        yield Fact(
            "model_call", keys.message(call.id), self.session, supporting=True, aliases=fact.aliases
        )
        fact.status, fact.usage, fact.aliases = None, replace(call.usage), ()
        fact.unless_told = "model_calls"
        yield fact

    def finish(self, lane: str, usage: ApiUsage | None, stop_reason: str | None) -> Iterator[Fact]:
        """Take the final counts. Those that they leave out are as the response opened."""
        call = self.lanes.get(lane)
        if not call or call.ended or not usage or usage.output_tokens is None:
            return
        final = Message(call.id, call.model, None, stop_reason, usage)
        fact, *advisors = messages.model_calls(final, keys.message(call.id), self.session, None)
        _add(self.counted, call.model, call.usage, -1)
        for name in call.usage.__struct_fields__:
            if value := getattr(fact.usage, name):
                setattr(call.usage, name, value)
        call.usage.output, call.ended = usage.output_tokens, True
        fact.usage, fact.aliases = replace(call.usage), (call.stand_in,)
        if lane == MAIN:
            self.unassigned -= usage.output_tokens
        for each in (fact, *advisors):
            _add(self.counted, each.name or "unknown", each.usage or Usage())
            yield each

    def end(self, lane: str, status: Status) -> Iterator[Fact]:
        """Something that came later shows that the lane's call is over."""
        call = self.lanes.get(lane)
        if call and not call.ended:
            fact = self._fact(call, status)
            if status == "ok":
                fact.key, fact.aliases, fact.unless_told = keys.message(call.id), (fact.key,), None
            else:
                _add(self.counted, call.model, call.usage, -1)
            yield fact

    def end_lane(self, lane: str) -> Iterator[Fact]:
        """The last call of a turn or a subagent stays a stand-in, to carry what is left over."""
        if (call := self.lanes.get(lane)) and not call.ended:
            self.carriers[call.model if lane else MAIN] = call
            yield self._fact(call, "ok")

    def end_turn(self, output: int | None) -> Iterator[Fact]:
        yield from self.end_lane(MAIN)
        self.unassigned += output or 0
        if MAIN in self.carriers and self.unassigned > 0:
            yield self._carry(self.carriers[MAIN], self.unassigned)
            self.unassigned = 0

    def start_process(self) -> None:
        """Each has its own stand-ins, so they are the same whether streams come joined or apart."""
        if self.owner != self.session:
            for model, counts in self.shown.items():
                _add_counts(self.counted, model, counts)
            self.owner, self.shown, self.totals = None, {}, {}

    def report(
        self, result: str, totals: dict[str, ModelUsage], since: dict[str, ModelUsage] | None
    ) -> None:
        """Take a result's running total, and what was used since the last, if it says."""
        # Results without messages have only running totals, and the largest is the last.
        self.owner = self.owner or (result if self.lanes else self.session)
        before, self.totals = self.totals, _sums(totals) or self.totals
        if not self.lanes:
            self.reported = dict(self.totals)
        elif since is not None:
            for model, counts in _sums(since).items():
                _add_counts(self.reported, model, counts)
        else:
            self._report_growth(before)

    def _report_growth(self, before: dict[str, list[int]]) -> None:
        """A first total may go on from an earlier process's, which only the counts can show."""
        growth = dict(self.totals)
        for model, counts in before.items():
            _add_counts(growth, model, counts, -1)
        is_first = not before or any(min(counts) < 0 for counts in growth.values())
        for model, counts in (self.totals if is_first else growth).items():
            _add_counts(self.reported, model, counts)
        if is_first and (main := self.lanes.get(MAIN)) and any(self._unseen(main.model)[:3]):
            for model in self.totals:
                _add_counts(self.reported, model, self._unseen(model), -1)

    def unseen(self) -> Iterator[Fact]:
        """One call for each model, with the usage of all those that the stream didn't show."""
        for model in self.reported:
            counts = self._unseen(model)
            if counts[3] and not any(counts[:3]) and model in self.carriers:
                yield self._carry(self.carriers[model], counts[3])
            elif any(counts):
                key, self.shown[model] = f"unseen:{self.owner}:{model}", counts
                fact = Fact("model_call", key, self.session, model, status="ok")
                uncached, read, written, output, written_1h = counts
                fact.usage = Usage(uncached, read, written, output, cache_write_1h=written_1h)
                fact.summary = "(all calls that the stream didn't show)"
                fact.unless_told, fact.gaps = "model_calls", (FINAL_USAGE,)
                yield fact

    def _carry(self, call: Call, output: int) -> Fact:
        _add(self.counted, call.model, Usage(output=output))
        call.usage.output = (call.usage.output or 0) + output
        fact = self._fact(call, "ok")
        fact.details = known(usage_covers="also the output of the calls before it")
        fact.gaps = (FINAL_USAGE,)
        return fact

    def _unseen(self, model: str) -> list[int]:
        reported, counted = (each.get(model, [0] * 5) for each in (self.reported, self.counted))
        return [max(0, whole - part) for whole, part in zip(reported, counted, strict=True)]

    def _fact(self, call: Call, status: Status) -> Fact:
        call.ended = True
        fact = Fact("model_call", call.stand_in, self.session, call.model, status=status)
        fact.usage, fact.unless_told = replace(call.usage), "model_calls"
        return fact


def _add(sums: dict[str, list[int]], model: str, usage: Usage, sign: int = 1) -> None:
    counts = usage.input_uncached, usage.cache_read, usage.cache_write, usage.output
    _add_counts(sums, model, [count or 0 for count in (*counts, usage.cache_write_1h)], sign)


def _add_counts(sums: dict[str, list[int]], model: str, counts: list[int], sign: int = 1) -> None:
    pairs = zip(sums.get(model, [0] * 5), counts, strict=True)
    sums[model] = [total + sign * count for total, count in pairs]


def _sums(used: dict[str, ModelUsage]) -> dict[str, list[int]]:
    sums: dict[str, list[int]] = {}
    for model, usage in used.items():
        _add(sums, model, usage.to_usage())
    return sums
