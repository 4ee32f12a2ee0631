"""The stable names with which another package adds an agent; see docs/reference/adapters.md."""

from provevi.agents.adapter import Adapter, HookContext, Reader, SessionFile
from provevi.agents.common import time_ms, tool_call
from provevi.agents.requests import Block, Request, Trail
from provevi.errors import UnknownRecord, Unreadable
from provevi.model.approvals import Ruling
from provevi.model.edits import Commit, Edit, Read, Rewrite
from provevi.model.facts import Fact, Gap, SessionFact, Usage, summarise
from provevi.model.plans import Hooks, Plan
from provevi.model.records import Record, parse

__all__ = [
    "Adapter",
    "Block",
    "Commit",
    "Edit",
    "Fact",
    "Gap",
    "HookContext",
    "Hooks",
    "Plan",
    "Read",
    "Reader",
    "Record",
    "Request",
    "Rewrite",
    "Ruling",
    "SessionFact",
    "SessionFile",
    "Trail",
    "UnknownRecord",
    "Unreadable",
    "Usage",
    "parse",
    "summarise",
    "time_ms",
    "tool_call",
]
