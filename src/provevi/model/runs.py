"""One `provevi run` as the ledger keeps it, and its place in a W3C trace."""

import os
import re

from msgspec import Struct

RUN = "run"  # The name of its marker, its event, and the detail that holds its id.
RUN_STARTED_MS, RUN_ENDED_MS = "run_started_ms", "run_ended_ms"  # Details of that event.
# The hook client reads these two.
RUN_VARIABLE, OFF_VARIABLE = "PROVEVI_RUN", "PROVEVI_NO_TRACE"

_SAMPLED, _RANDOM = 1, 2
_MOST_MEMBERS = 32
_PARENT = re.compile(
    r"(?!ff)([0-9a-f]{2})-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})(-.*)?"
)
_MEMBER = re.compile(r"[a-z0-9][a-z0-9_*/@-]{0,255}=[ -+\--<>-~]{1,256}")


class TraceContext(Struct, frozen=True, omit_defaults=True):
    trace_id: str
    span_id: str  # Also the run's id.
    parent_span_id: str | None = None
    flags: int = _SAMPLED
    state: str | None = None

    @classmethod
    def below(cls, traceparent: str, tracestate: str) -> "TraceContext":
        """Return a new span: the child of a valid `traceparent`, or else the root of a trace."""
        span_id = os.urandom(8).hex()
        found = _PARENT.fullmatch(traceparent.strip(" \t"))
        if not found or (found[1] == "00" and found[5] is not None):
            return cls(os.urandom(16).hex(), span_id)
        # The run is recorded whatever its caller chose, and an agent sends only sampled spans.
        flags = int(found[4], 16) & _RANDOM | _SAMPLED
        return cls(found[2], span_id, found[3], flags, _valid_state(tracestate))

    @property
    def traceparent(self) -> str:
        return f"00-{self.trace_id}-{self.span_id}-{self.flags:02x}"


class RunRecord(Struct, omit_defaults=True):
    trace: TraceContext
    command: str
    started_ms: int
    ended_ms: int | None = None
    exit_status: int | None = None  # As a shell gives it: 128 and more after a signal.


def _valid_state(tracestate: str) -> str | None:
    members = list(filter(None, (member.strip(" \t") for member in tracestate.split(","))))
    keys = {member.partition("=")[0] for member in members}
    valid = len(keys) == len(members) <= _MOST_MEMBERS and all(map(_MEMBER.fullmatch, members))
    return ",".join(members) if members and valid else None
