import pytest
from msgspec import to_builtins

from tests import feed


@pytest.fixture
def stored(store):
    """Every byte of the store's files, and of every block unpacked, in lower case."""

    def read():
        return feed.every_byte(store).lower()

    return read


@pytest.fixture
def reports(store):
    def read():
        groupings = ("day", "model", "project", "agent", "session", "subagent")
        found = [to_builtins(store.usage(by=by)) for by in groupings]
        return [(each["totals"], [row | {"label": 0} for row in each["rows"]]) for each in found]

    return read
