import pytest

from provevi.home import Home
from tests.sync.rig import Hub


@pytest.fixture
def home(user):
    """A machine's store is local, whatever the hub's engine."""
    return Home(user / "store")


@pytest.fixture
def hub(tmp_path, cluster):
    started = Hub(tmp_path / "hub", cluster)
    yield started
    started.close()
