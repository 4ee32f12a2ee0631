from provevi.agents.requests import Request, Trail


def of(trail: Trail) -> Request | None:
    return None
