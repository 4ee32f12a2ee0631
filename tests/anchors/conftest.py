from contextlib import closing
from pathlib import Path

import pytest

from tests.anchors import rig

AICS = Path(__file__).parents[2] / ".cache" / "witness" / "bin" / "aics-witness"
WITNESSES = ["witness", pytest.param("aics", marks=pytest.mark.agents)]


@pytest.fixture
def witness():
    with closing(rig.Witness()) as server:
        yield server


@pytest.fixture
def aics(tmp_path_factory):
    if not AICS.exists():
        pytest.skip("`make witness` installs aics-witness, with Python 3.12 or later")
    with closing(rig.AicsWitness(AICS, tmp_path_factory.mktemp("aics"))) as server:
        yield server


@pytest.fixture
def authority(tmp_path_factory):
    with closing(rig.Authority(tmp_path_factory.mktemp("tsa"))) as server:
        yield server


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "synced"


@pytest.fixture(params=WITNESSES)
def any_witness(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=[*WITNESSES, "folder"])
def keeper(request):
    """An anchor that remembers."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def store(store):
    rig.grow(store, 5)
    return store
