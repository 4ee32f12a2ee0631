"""What a rollout shows of approvals: the policy of each turn, and refusals that ended one."""

from collections.abc import Iterator

from msgspec import Struct

from provevi.agents.codex.lines import Payload
from provevi.model.facts import Fact


class Policy(Struct):
    originator: str | None = None
    approvals: str | None = None
    asks_client: bool = True  # And not a reviewing model.
    declined: str | None = None  # The last call to be, until the model is asked again.

    def open(self, meta: Payload) -> None:
        self.originator = meta.originator if isinstance(meta.originator, str) else None

    def enter(self, turn: Payload) -> None:
        self.approvals = turn.approval_policy if isinstance(turn.approval_policy, str) else None
        self.asks_client, self.declined = turn.approvals_reviewer in (None, "user"), None

    def mark(self, call: Fact) -> None:
        if self.approvals:
            call.add(approval_policy=self.approvals)
        if call.status == "denied" and self.asks_client and self.approvals != "never":
            call.add(originator=self.originator)
            self.declined = call.key

    def abort(self, session: str) -> Iterator[Fact]:
        """A no in the terminal also ends the turn, which no hook's or rule's does."""
        if key := self.declined:
            self.declined = None
            yield Fact("tool_call", key, session, details={"aborted_turn": True}, supporting=True)
