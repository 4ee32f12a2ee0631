"""Whether a tool call was denied. No route tells who decided."""

from provevi.agents.rulings import Said, cite
from provevi.model.approvals import Ruling


def of(said: Said) -> Ruling:
    for route, fact in said:
        if fact.status == "denied":
            cited = cite(route, failure_type="permission_denied")
            return Ruling("denied", basis=f"A person, a rule or a hook refused it ({cited})")
    return Ruling()
