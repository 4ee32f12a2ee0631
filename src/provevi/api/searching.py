"""Find what agents were told, said and did."""

from provevi.api.store import EVERYTHING, Store, query
from provevi.index import search as index_search
from provevi.model.search import Query, SearchResult
from provevi.model.views import Filters


@query
def search(
    store: Store, query: Query, filters: Filters = EVERYTHING, limit: int = 20
) -> SearchResult:
    """Return at most `limit` hits, one for each activity, the best first."""
    return index_search.search(store.index, store.select(filters), query.text, limit)
