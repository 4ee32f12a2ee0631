"""With `--postgres`, the tests of a store run on that engine, unless they are about its files."""

import json
import os
from contextlib import closing
from fnmatch import fnmatchcase
from itertools import count
from pathlib import Path

import pytest

from provevi.home import Home

KEY = bytes(range(32))
LOCAL = [
    line
    for line in Path(__file__).with_name("local.txt").read_text().splitlines()
    if line and not line.startswith("#")
]

_numbers = count()


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="see `make test-postgres`")


def pytest_ignore_collect(collection_path, config):
    if collection_path.match("tests/postgres/test_*") and not config.getoption("postgres"):
        return True
    return None


def pytest_collection_modifyitems(config, items):
    if config.getoption("postgres"):
        config.hook.pytest_deselected(items=[item for item in items if not _suits(item)])
        items[:] = filter(_suits, items)


def _suits(item):
    used = set(item.fixturenames)
    if item.nodeid.startswith("tests/postgres/"):
        return True
    is_local = "cli" in used or any(fnmatchcase(item.nodeid, f"tests/{each}*") for each in LOCAL)
    return bool(used & {"store", "ledger", "hub"}) and not is_local


@pytest.fixture(scope="session")
def servers():
    """Each process has a database, so that its erasures needn't wait for the others' readers."""
    import psycopg

    found, name = json.loads(os.environ["TEST_POSTGRES"]), f"tests_{os.urandom(6).hex()}"
    with psycopg.connect(found["url"], autocommit=True) as db:
        db.execute(f"CREATE DATABASE {name}")
    return found | {key: found[key].removesuffix("postgres") + name for key in ("url", "admin")}


@pytest.fixture
def cluster(request):
    """None on SQLite."""
    if not request.config.getoption("postgres"):
        yield None
        return
    from provevi.database.postgres import Cluster

    url, bucket = request.getfixturevalue("servers")["url"], request.getfixturevalue("bucket")
    with closing(Cluster(url, bucket, KEY, prefix=f"t{next(_numbers)}")) as opened:
        yield opened


@pytest.fixture(scope="session")
def bucket(servers):
    from provevi.database.postgres import Bucket

    return Bucket(**servers["s3"])


@pytest.fixture
def home_at(cluster):
    """Make the home of a new store, on the engine that is being tested."""
    if not cluster:
        return Home

    def make(folder):
        folder.mkdir(parents=True, exist_ok=True)  # For settings, and for what agents leave.
        return cluster.home(f"s{next(_numbers)}", folder)

    return make
