"""The team's JSON API."""

from provevi.web.hub.rules import RuledRoute

ROUTES: list[RuledRoute] = []
