import pytest

from tests.sync.rig import Hub


@pytest.fixture
def hub(tmp_path):
    started = Hub(tmp_path / "hub")
    yield started
    started.close()
