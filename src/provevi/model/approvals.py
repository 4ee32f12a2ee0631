"""Who or what allowed or denied a tool call."""

from typing import Literal

from msgspec import Struct

Decision = Literal["allowed", "denied", "unknown"]
Decider = Literal["person", "rule", "mode", "hook", "program", "model", "unknown"]


class Ruling(Struct, frozen=True):
    decision: Decision = "unknown"
    decided_by: Decider = "unknown"
