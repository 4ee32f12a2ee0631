"""Ask for the list of sessions that a request's address describes."""

from msgspec import Struct, structs
from starlette.requests import Request

from provevi.model.roster import Choices, Roster
from provevi.model.views import Filters
from provevi.web import parameters
from provevi.web.opening import served

PAGE_ROWS = 50
MOST_ROWS = 2000  # In one answer.


class Listed(Struct):
    roster: Roster
    start: int
    filters: dict[str, str]
    choices: Choices
    current: str | None  # The session on the page.

    @property
    def end(self) -> int:
        return self.start + len(self.roster.sessions)

    @property
    def rows(self) -> int | None:
        """How many another page needs to show the same ones, if that is more than usual."""
        return self.end if self.end > PAGE_ROWS else None

    def rows_to_hold(self, place: int) -> int | None:
        """Return how many rows the next page needs, to scroll as it is when this one is chosen."""
        pages = (self.start + place + PAGE_ROWS // 2) // PAGE_ROWS + 1
        return pages * PAGE_ROWS if pages > 1 else None


def listed(request: Request, current: str | None = None) -> Listed:
    filters = structs.replace(parameters.filters(request), session=None)
    start = parameters.number(request, "skip", 0, least=0)
    rows = min(parameters.number(request, "rows", PAGE_ROWS), MOST_ROWS)
    with served(request) as source:
        found, choices = source.recent(filters, rows, start, current), source.choices()
    return Listed(found, start, given(filters), choices, current)


def given_on(request: Request) -> dict[str, str]:
    """On a hub, `member` is a filter too."""
    member = (
        request.query_params.get("member") if "caller" in request.scope.get("state", ()) else ""
    )
    return given(parameters.filters(request)) | ({"member": member} if member else {})


def given(filters: Filters) -> dict[str, str]:
    return {name: text for name, text in structs.asdict(filters).items() if text}
