"""Watch a session as it goes on."""

from collections.abc import Iterator
from time import sleep

from provevi.api.following_files import SessionFiles
from provevi.api.store import Store, query
from provevi.index import following, live, selection
from provevi.index.following import Tail
from provevi.index.selection import SessionRow
from provevi.model.views import Activity

PAUSE_SECONDS = 0.2
GRACE_SECONDS = 1.0  # An agent writes its last lines after the hook that tells of its end.


def follow(store: Store, session: str) -> Iterator[Activity]:
    """Yield what the session holds, and then each activity again whenever it starts or changes.

    The last one given under an id holds. It ends with the session; one that no hook tells of
    has no known end. A wrong `session` is refused at once.
    """
    row, recorded = _find(store, session)
    return _follow(store, row, SessionFiles(store, row, recorded))


def _follow(store: Store, row: SessionRow, files: SessionFiles) -> Iterator[Activity]:
    tail = Tail(store.index, store.prices())
    files.record()
    news, is_live = _news(store, row.id, tail, files.changed_within(live.SILENCE_MS / 1000))
    yield from news
    while is_live:
        sleep(PAUSE_SECONDS)
        files.record()
        news, is_live = _news(store, row.id, tail, True, only_if_live=True)
        if not is_live:
            sleep(GRACE_SECONDS)
            files.record(for_the_last_time=True)
            news, is_live = _news(store, row.id, tail, True)
        yield from news


@query
def _find(store: Store, session: str) -> tuple[SessionRow, set[str]]:
    row = store.row(session)
    return row, following.recorded_files(store.index, row)


@query
def _news(
    store: Store, session: int, tail: Tail, is_known_active: bool, only_if_live: bool = False
) -> tuple[list[Activity], bool]:
    """Also tell whether the session is live."""
    if not (row := selection.session_row(store.index.db, session)):
        return [], False  # It has been erased.
    since_ms = following.live_since_ms(store.index, row, is_known_active)
    if since_ms is None and only_if_live:
        return [], False
    return tail.news(row, since_ms), since_ms is not None
