"""The real Claude Code, in a small project, talking to the mock model."""

import json
import os
import shutil
import subprocess
import uuid

from tests.live import sandbox
from tests.live.anthropic_model import tool
from tests.live.sandbox import PROJECT
from tests.live.terminal import Terminal

API_KEY = "not-a-key-only-for-the-mock-model"


def bash(command):
    return tool("Bash", command=command, description="Run a command")


def read(name):
    return tool("Read", file_path=str(PROJECT / name))


def delegate(task, model):
    return tool(
        "Agent",
        description=task,
        prompt=task,
        subagent_type="general-purpose",
        model=model,
        run_in_background=False,
    )


class ClaudeCode:
    def __init__(self, model):
        assert shutil.which("claude"), "Claude Code isn't installed. Run `make test-agents`."
        self.environment = os.environ | {
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": API_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "SHELL": "/bin/bash",
        }
        sandbox.make_project()
        answered = {
            "hasCompletedOnboarding": True,
            "theme": "dark",
            "customApiKeyResponses": {"approved": [API_KEY[-20:]], "rejected": []},
            "projects": {str(PROJECT): {"hasTrustDialogAccepted": True}},
        }
        (sandbox.HOME / ".claude.json").write_text(json.dumps(answered))
        (sandbox.HOME / ".claude").mkdir()
        permissions = {"defaultMode": "default", "allow": ["Bash(sh *)"]}
        (sandbox.HOME / ".claude/settings.json").write_text(
            json.dumps({"permissions": permissions}, indent=2)
        )

    def run(self, prompt, folder=PROJECT):
        """Run one prompt without a terminal. Return the session's id."""
        session = str(uuid.uuid4())
        subprocess.run(
            ["claude", "-p", prompt, "--session-id", session, "--allowedTools=Bash"],
            cwd=folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            check=True,
        )
        return session

    def open(self, *options):
        return Session(options, self.environment)


class Session(Terminal):
    """An interactive session, ready for its first prompt."""

    def __init__(self, options, environment):
        self.id = str(uuid.uuid4())
        super().__init__(["claude", "--session-id", self.id, *options], PROJECT, environment)
        self.expect("keep manual mode")
        self.press("Escape")
        self.expect("for shortcuts")

    def leave(self):
        self.send("/exit")
        sandbox.wait_for(lambda: not self.is_open(), "the agent to exit")
