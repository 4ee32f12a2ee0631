import os

import psutil
import pytest

from tests.live import sandbox

pytestmark = pytest.mark.agents


def test_the_sandbox_shares_nothing_with_the_machine():
    assert list(sandbox.HOME.iterdir()) == []
    assert psutil.pids() == [1, os.getpid()]
    assert [name for name, stats in psutil.net_if_stats().items() if stats.isup] == ["lo"]
    assert set(psutil.Process(1).environ()) == set(sandbox.ENVIRONMENT)
