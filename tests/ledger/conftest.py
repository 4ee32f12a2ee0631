import pytest

from provevi.ledger import checkpoints
from provevi.ledger.ledger import Ledger
from tests.ledger.rig import SOURCES, append


@pytest.fixture
def ledger(home):
    """Eight signed entries, alternating between two sources, each in a block of its own."""
    opened = Ledger(home)
    for number in range(8):
        append(opened, b"body %d" % number, source=SOURCES[number % 2])
    checkpoints.sign(opened)
    yield opened
    opened.close()
