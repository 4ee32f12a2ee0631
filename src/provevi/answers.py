"""The types that `provevi.History` returns. Each has the fields of its command's `--json`."""

from provevi.model.approvals import Approval, Approvals
from provevi.model.audit import Audit
from provevi.model.blame import Blame, Match
from provevi.model.context import Context
from provevi.model.evidence import ImportReport, Verification
from provevi.model.objectives import Objective, ObjectiveList, ObjectiveTrace
from provevi.model.search import Hit, SearchResult
from provevi.model.secrets import Secret, SecretList
from provevi.model.views import (
    Activity,
    Session,
    SessionList,
    SessionTree,
    Tokens,
    Totals,
    UsageReport,
    UsageRow,
    to_json,
)

__all__ = [
    "Activity",
    "Approval",
    "Approvals",
    "Audit",
    "Blame",
    "Context",
    "Hit",
    "ImportReport",
    "Match",
    "Objective",
    "ObjectiveList",
    "ObjectiveTrace",
    "SearchResult",
    "Secret",
    "SecretList",
    "Session",
    "SessionList",
    "SessionTree",
    "Tokens",
    "Totals",
    "UsageReport",
    "UsageRow",
    "Verification",
    "to_json",
]
