from tests.hub.conftest import hub, team

__all__ = ["hub", "team"]
