"""The usage page, and a page for each of its tables."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple, get_args

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from provevi.errors import NotFound
from provevi.model.roster import Choices
from provevi.model.views import Filters, UsageReport
from provevi.web import charts, listing, parameters
from provevi.web.opening import served
from provevi.web.rendering import fragment, page

CARD_ROWS = 10  # A card shows eight, leaves out "main", and says whether there are more.
TABLE_ROWS = 302  # The same, for a table of 300.
AT_ONCE = ("model", "project", "agent")
TABLES = (*AT_ONCE, "session", "subagent", "tool")  # The page asks for the others itself.


class Source(NamedTuple):
    """What these pages ask: one store, or a hub's team."""

    usage: Callable[..., UsageReport]
    count: Callable[[Filters], int]  # Of the sessions.
    choices: Callable[[], Choices]
    erased: Callable[[Filters], UsageReport | None] = lambda filters: None


Opening = Callable[[Request], AbstractContextManager[Source]]


@contextmanager
def _store(request: Request) -> Iterator[Source]:
    with served(request) as own:
        yield Source(own.usage, own.count, own.choices, own.erased)


def usage(
    request: Request, source_of: Opening = _store, at_once: Sequence[str] = AT_ONCE
) -> Response:
    filters = parameters.filters(request)
    grain: charts.Grain | None = parameters.optional(request, "by", get_args(charts.Grain))
    measure: charts.Measure = parameters.choice(request, "show", get_args(charts.Measure), "cost")
    with source_of(request) as source:
        choices, sessions = source.choices(), source.count(filters)
        by_day = source.usage(filters, "day", split="model")
        reports = {by: source.usage(filters, by) for by in at_once}
        erased = source.erased(filters)
    return page(
        request,
        "usage.html",
        by_day=by_day,
        chart=charts.bars(by_day, measure, grain),
        view={"by": grain, "show": measure if measure != "cost" else None},
        reports=reports,
        tables=[
            by for by in dict.fromkeys((*at_once, *TABLES)) if not (by == "tool" and filters.model)
        ],
        sessions=sessions,
        erased=erased,
        filters=listing.given_on(request),
        choices=choices,
    )


def table(
    request: Request, source_of: Opening = _store, tables: Sequence[str] = TABLES
) -> Response:
    by, filters = request.path_params["by"], parameters.filters(request)
    if by not in tables:
        raise NotFound(f"Usage has tables by {', '.join(tables)}.")
    is_card = parameters.flag(request, "card")
    with source_of(request) as source:
        report = source.usage(filters, by, dearest=CARD_ROWS if is_card else TABLE_ROWS)
        erased = source.erased(filters)
        values = {"report": report, "erased": erased, "filters": listing.given_on(request)}
        if is_card:
            return fragment(request, "usage_card.html", **values)
        return page(request, "usage_table.html", choices=source.choices(), **values)


ROUTES = [Route("/usage", usage), Route("/usage/{by}", table)]
