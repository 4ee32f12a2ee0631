"""The options of the fault run: `make test-faults ARGS='--kills 1000 --seed 7'`."""

import pytest

from tests.faults.rig import Nursery


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=10, help="The other faults grow with it.")
    parser.addoption("--seed", default="1", help="The same seed gives the same plan.")


@pytest.fixture
def kills(request):
    return request.config.getoption("kills")


@pytest.fixture
def seed(request):
    return request.config.getoption("seed")


@pytest.fixture(scope="session")
def nursery(tmp_path_factory):
    with Nursery(tmp_path_factory.mktemp("nursery")) as started:
        yield started


@pytest.fixture
def report(capsys):
    def show(figures):
        with capsys.disabled():
            print(f"\n{figures}")

    return show
