"""Find what agents were told, said and did."""

from typing import get_args

from provevi import limits
from provevi.api.store import EVERYTHING, Store, query
from provevi.errors import WrongCall
from provevi.index import selection
from provevi.index.search.search import find
from provevi.model.facts import Field, Kind
from provevi.model.search import Order, Query, SearchResult
from provevi.model.views import Filters


@query
def search(
    store: Store, query: Query, filters: Filters = EVERYTHING, limit: int = 20
) -> SearchResult:
    """Return at most `limit` hits, one for each activity, by falling score."""
    check(query, limit, is_filtered=filters != EVERYTHING)
    db = store.index.db
    chosen = selection.select_among(db, selection.Visible(db), filters, store.zone())
    return find(store.index, chosen, query, limit)


def check(query: Query, limit: int, *, is_filtered: bool) -> None:
    for name, choices in (("kind", Kind), ("field", Field), ("order", Order)):
        if (given := getattr(query, name)) not in (None, *get_args(choices)):
            raise WrongCall(f"The {name} is one of {', '.join(get_args(choices))}, not {given!r}.")
    if limit < 1:
        raise WrongCall("The limit is at least 1.")
    has_text = query.text if query.regex else query.text.strip()
    narrowed = query.kind or query.field or query.tool or query.error or query.file
    if not (has_text or narrowed or is_filtered):
        raise WrongCall(
            f"A search needs a filter, or a query of 1 to {limits.QUERY_CHARACTERS} characters."
        )
