"""One thread's model requests, as hooks and trace bundles report them: a start, and then an end.

The attempts at one response share an activity, which a rollout's unanswered items join too. An
attempt that fails becomes a call of its own once another follows it.
"""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from provevi.agents.codex import keys
from provevi.model.facts import RETRIED_MS, Fact, Status, known, summarise


class Attempts(Struct):
    turn_id: str = ""
    after: str = ""  # The key of the turn's last response.
    started_ms: int | None = None
    failure: Fact | None = None
    failures: int = 0

    def key(self, turn_id: str) -> str:
        if turn_id != self.turn_id:
            self.turn_id, self.after, self.failure, self.failures = turn_id, "", None, 0
        return keys.pending(turn_id, self.after)

    def start(self, call: Fact) -> Iterator[Fact]:
        if failure := self.failure:
            failure.key += f":{self.failures}"
            self.failure, call.details = None, known(**{RETRIED_MS: call.started_ms})
            yield failure
        self.started_ms, call.status = call.started_ms, "unfinished"
        yield call

    def fail(self, call: Fact, status: Status, error: str | None) -> Fact:
        call.status, self.failures = status, self.failures + 1
        details = known(error=summarise(error or "") or None)
        self.failure = msgspec.structs.replace(call, started_ms=self.started_ms, details=details)
        call.details = (call.details or {}) | details
        return call

    def complete(self, call: Fact, response_id: str | None) -> Fact:
        if response_id:
            call.key, call.aliases = keys.response(response_id), (call.key,)
        call.status, call.details = "ok", (call.details or {}) | known(response_id=response_id)
        self.after, self.failure, self.failures = call.key, None, 0
        return call
