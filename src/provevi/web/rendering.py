"""Fill in the templates."""

from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse

from provevi.api import objectives
from provevi.model import wording
from provevi.model.views import Session
from provevi.web import labels, listing, locked
from provevi.web.bell import CURSOR
from provevi.web.opening import has_store, opened

if TYPE_CHECKING:
    from jinja2 import Environment

NO_FRAME = dict.fromkeys(("section", "banner", "cursor", "has_objectives", "viewer", "owner"))

# Not a template's variable, which the macros that it imports wouldn't see.
_root = ContextVar("root", default="")


def page(request: Request, template: str, **values: object) -> HTMLResponse:
    """Answer with a template that extends `base.html`. A session's page gets the list beside it."""
    if section(request) == "sessions" and isinstance(session := values.get("session"), Session):
        values["listed"] = listing.listed(request, session.id)
    if has_store(request):
        with opened(request) as store:
            values["has_objectives"] = objectives.exist(store)
    return fragment(request, template, **values)


def fragment(request: Request, template: str, **values: object) -> HTMLResponse:
    """Answer with a template, and ask nothing of the store."""
    token = _root.set(_root_of(request))
    try:
        banner = getattr(request.app.state, "banner", None) if "app" in request.scope else None
        cursor = request.scope.get(CURSOR)
        frame = {
            "request": request,
            "section": section(request),
            "banner": banner,
            "cursor": cursor,
            "viewer": viewer(request),
            "owner": request.scope.get("state", {}).get("member"),  # On a hub: whose page it is.
        }
        return HTMLResponse(render(template, **frame | values))
    finally:
        _root.reset(token)


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(NO_FRAME | values)


def link(*segments: str, **query: object) -> str:
    """Return an address in a template, whatever the segments hold."""
    return _join(_root.get(), segments, query)


def link_to(member: str | None, /, *segments: str, **query: object) -> str:
    """Return an address among a member's pages on a hub. With no member, it is `link`."""
    if member is None:
        return link(*segments, **query)
    return _join(f"/members/{quote(member, safe='@')}", segments, query | {"member": None})


def viewer(request: Request) -> object:
    """Return the member who is signed in to a hub."""
    return request.scope.get("state", {}).get("caller")


def address(request: Request, /, *segments: str, **query: object) -> str:
    """Return an address outside a template."""
    return _join(_root_of(request), segments, query)


def section(request: Request) -> str:
    """Return the first segment of the path below the mount."""
    path = str(request.scope["path"]).removeprefix(request.scope.get("root_path", ""))
    return path.lstrip("/").partition("/")[0]


def _root_of(request: Request) -> str:
    return quote(request.scope.get("root_path", "").rstrip("/"))


def _join(root: str, segments: tuple[str, ...], query: dict[str, object]) -> str:
    path = root + "/" + "/".join(quote(segment, safe="") for segment in segments)
    given = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


def _visible(text: str) -> str:
    return wording.mark_invisible(wording.without_colours(text))


@cache
def _environment() -> "Environment":
    from provevi.documents import templating  # Only now: a recorder that shows no page stays small.

    environment = templating.environment("provevi.web", _visible)
    environment.globals.update(
        wording=wording,
        zip=zip,
        link=link,
        link_to=link_to,
        labels=labels,
        locked=locked,
    )
    return environment
