"""The usage page, and a page for each of its tables."""

from typing import get_args

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from provevi.api import roster
from provevi.errors import NotFound
from provevi.model.views import Grouping
from provevi.web import charts, listing, parameters
from provevi.web.opening import opened
from provevi.web.rendering import fragment, page

AT_ONCE: tuple[Grouping, ...] = ("model", "project", "agent")
LATER: tuple[Grouping, ...] = ("session", "subagent", "tool")  # The page asks for these itself.


def usage(request: Request) -> Response:
    filters = parameters.filters(request)
    grain: charts.Grain | None = parameters.optional(request, "by", get_args(charts.Grain))
    measure: charts.Measure = parameters.choice(request, "show", get_args(charts.Measure), "cost")
    with opened(request) as store:
        by_day = store.usage(filters, "day", split="model")
        reports = [store.usage(filters, by) for by in AT_ONCE]
        sessions, choices = store.sessions(filters, 0).total, roster.choices(store)
    return page(
        request,
        "usage.html",
        by_day=by_day,
        chart=charts.bars(by_day, measure, grain),
        view={"by": grain, "show": measure if measure != "cost" else None},
        reports=reports,
        later=[by for by in LATER if not (by == "tool" and filters.model)],
        sessions=sessions,
        filters=listing.given(filters),
        choices=choices,
    )


def table(request: Request) -> Response:
    by, filters = request.path_params["by"], parameters.filters(request)
    if by not in AT_ONCE + LATER:
        raise NotFound(f"Usage has tables by {', '.join(AT_ONCE + LATER)}.")
    with opened(request) as store:
        values = {"report": store.usage(filters, by), "filters": listing.given(filters)}
        if parameters.flag(request, "card"):
            return fragment(request, "usage_card.html", **values)
        return page(request, "usage_table.html", choices=roster.choices(store), **values)


ROUTES = [Route("/usage", usage), Route("/usage/{by}", table)]
