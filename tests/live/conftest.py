"""Each test here runs in a sandbox of its own: pytest is started again in there, for that test."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.live import sandbox
from tests.live.anthropic_model import AnthropicModel
from tests.live.claude_code import ClaudeCode
from tests.live.provevi_command import Provevi

pytest.register_assert_rewrite("tests.live.checks")

TEST_SECONDS = 240


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if sandbox.is_inside():
        return None
    options = ["-q", "-m", "agents", "--tb=short", "-p", "no:cacheprovider"]
    options += ["--disable-plugin-autoload", f"--confcutdir={Path(__file__).parent}"]
    home = pyfuncitem.funcargs["sandbox_home"]
    done = sandbox.run(
        home,
        [sys.executable, "-m", "pytest", *options, pyfuncitem.nodeid],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=TEST_SECONDS,
    )
    if done.returncode:
        pytest.fail(f"{done.stdout}\n{sandbox.HOME} is kept as {home}", pytrace=False)
    return True


@pytest.fixture(autouse=True)
def sandbox_home(tmp_path_factory):
    return tmp_path_factory.mktemp("sandbox")


# Fixtures are also set up outside the sandbox, where they must start nothing.


@pytest.fixture
def model():
    return AnthropicModel() if sandbox.is_inside() else None


@pytest.fixture
def claude(model):
    return ClaudeCode(model) if sandbox.is_inside() else None


@pytest.fixture
def provevi(claude):
    """The command, after `setup`."""
    if not sandbox.is_inside():
        return None
    command = Provevi()
    command.run("setup", "--yes")
    return command
