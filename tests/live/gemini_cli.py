"""The real Gemini CLI, in a small project, talking to the mock model."""

import json
import os
import shutil
import subprocess

from tests.live import sandbox
from tests.live.gemini_model import tool
from tests.live.terminal import Terminal

FOLDER = sandbox.HOME / ".gemini"
SETTINGS_FILE = FOLDER / "settings.json"
SETTINGS = """{
  // Nothing here may call out.
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
  "privacy": {"usageStatisticsEnabled": false}, /* Nor this. */
  "security": {"auth": {"selectedType": "gemini-api-key"}}
}
"""


def shell(command):
    return tool("run_shell_command", command=command, description="Run a command")


def delegate(task):
    return tool("invoke_agent", agent_name="generalist", prompt=task)


def finish(response):
    return tool("complete_task", result={"response": response})


class GeminiCli:
    def __init__(self, model):
        assert shutil.which("gemini"), "Gemini CLI isn't installed. Run `make test-agents`."
        self.model = model
        self.variables = {"GEMINI_API_KEY": "mock-key", "GOOGLE_GEMINI_BASE_URL": model.url}
        sandbox.make_project()
        FOLDER.mkdir(exist_ok=True)
        SETTINGS_FILE.write_text(SETTINGS)
        trust = {str(sandbox.PROJECT): "TRUST_FOLDER"}
        (FOLDER / "trustedFolders.json").write_text(json.dumps(trust))

    def run(self, prompt, *options, under=(), status=0):
        """Run one prompt without a terminal, and return what it printed."""
        done = subprocess.run(
            [*under, "gemini", "--approval-mode", "yolo", *options, "--prompt", prompt],
            cwd=sandbox.PROJECT,
            env=os.environ | self.variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done

    def open(self):
        terminal = Terminal(["gemini"], sandbox.PROJECT, os.environ | self.variables)
        terminal.expect("Type your message")
        return terminal
