"""GitHub's Copilot CLI, in a small project, talking to the mock model. It has no adapter."""

import os
import shutil
import subprocess

from tests.live import sandbox
from tests.live.chat_model import MODEL, tool


def bash(command):
    return tool("bash", command=command, description="Run a command")


def delegate(task):
    return tool("task", name="helper", description=task, prompt=task, agent_type="general-purpose")


def run(model, prompt, *options, telemetry):
    """Run one prompt without a terminal. `telemetry` is the variables that say where that goes."""
    assert shutil.which("copilot"), "Copilot CLI isn't installed. Run `make test-agents`."
    sandbox.make_project()
    environment = {
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_MODEL": MODEL,
        "COPILOT_PROVIDER_BASE_URL": model.url,
    }
    return subprocess.run(
        ["copilot", "--prompt", prompt, "--allow-all-tools", *options],
        cwd=sandbox.PROJECT,
        env=os.environ | environment | telemetry,
        stdin=subprocess.DEVNULL,
    ).returncode
