"""What backs one activity."""

from starlette.routing import Route

ROUTES: list[Route] = []
