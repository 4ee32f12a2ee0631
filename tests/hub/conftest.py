import pytest

from provevi.hub.hub import Hub, default_folder
from tests.hub.rig import serving


@pytest.fixture
def hub(user, cluster):
    with Hub(default_folder(), cluster=cluster) as opened:
        yield opened


@pytest.fixture
def team(hub):
    with serving(hub) as started:
        yield started
