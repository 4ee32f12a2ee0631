"""Each test here runs in a sandbox of its own: pytest is started again in there, for that test."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.live import sandbox
from tests.live.anthropic_model import AnthropicModel
from tests.live.claude_code import ClaudeCode
from tests.live.codex import Codex
from tests.live.gemini_cli import GeminiCli
from tests.live.gemini_model import GeminiModel
from tests.live.openai_model import OpenAIModel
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
    shutil.rmtree(home)  # Codex's daemon keeps a copy of the program there.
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
def codex_model():
    return OpenAIModel() if sandbox.is_inside() else None


@pytest.fixture
def codex(codex_model):
    return Codex(codex_model) if sandbox.is_inside() else None


@pytest.fixture
def gemini():
    return GeminiCli(GeminiModel()) if sandbox.is_inside() else None


@pytest.fixture
def bare_provevi():
    """The command, with no `setup`."""
    return Provevi() if sandbox.is_inside() else None


@pytest.fixture
def provevi(bare_provevi, request):
    """The command, after `setup` has met the settings of the test's agents."""
    if sandbox.is_inside():
        for agent in {"claude", "codex", "gemini"} & set(request.fixturenames):
            request.getfixturevalue(agent)
        bare_provevi.run("setup", "--yes")
    return bare_provevi
