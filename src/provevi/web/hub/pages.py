"""The team's pages."""

from provevi.web.hub.rules import RuledRoute

ROUTES: list[RuledRoute] = []
