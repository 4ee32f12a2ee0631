import pytest
from msgspec import to_builtins

from provevi.ledger.blocks import unpack


@pytest.fixture
def stored(store):
    """Every byte of the store's files, and of every block unpacked, in lower case."""

    def read():
        blocks = store.ledger.db.execute("SELECT data FROM blocks").fetchall()
        bodies = [bytes(body) for (data,) in blocks for _, body in unpack(data)]
        files = [path.read_bytes() for path in store.home.path.rglob("*") if path.is_file()]
        return b"\n".join(bodies + files).lower()

    return read


@pytest.fixture
def reports(store):
    def read():
        groupings = ("day", "model", "project", "agent", "session", "subagent")
        found = [to_builtins(store.usage(by=by)) for by in groupings]
        return [(each["totals"], [row | {"label": 0} for row in each["rows"]]) for each in found]

    return read
