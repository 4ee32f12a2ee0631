"""Install provevi outside the checkout as a user does, and use it as an agent does."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.processes import finish_hook, start_hook
from tests.transcripts import hook

CHECKOUT = Path(__file__).parents[2]
ODD = "Zoë's 工具 box"
# Taken before a test cleans it, since it tells the installers where packages come from.
DEVELOPERS = dict(os.environ)


def run(*command, env=DEVELOPERS, status=0, **options):
    done = subprocess.run(command, env=env, capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def uv(*words, **variables):
    return run(sys.executable, "-m", "uv", *words, env=DEVELOPERS | variables)


class Installation:
    def __init__(self, folder):
        self.folder = folder
        self.program = folder / "bin/provevi"

    def __call__(self, *words, status=0, **variables):
        clean = {name: os.environ[name] for name in ("HOME", "PROVEVI_HOME")} | variables
        return run(self.program, *words, env=clean | {"PATH": os.defpath}, cwd="/", status=status)

    def json(self, *words):
        return json.loads(self(*words, "--json").stdout)


class Pip(Installation):
    def install(self, source, python=sys.executable):
        if not self.folder.exists():
            run(python, "-m", "venv", self.folder)
        run(self.folder / "bin/pip", "install", "--upgrade", "--no-compile", source)
        return self


class UvTool(Installation):
    def install(self, source, python=sys.executable):
        words = ["tool", "install", "--force", "--reinstall", "--python", python, source]
        uv(*words, UV_TOOL_DIR=self.folder / "tools", UV_TOOL_BIN_DIR=self.program.parent)
        return self


class UvLowest(Installation):
    """With the oldest release of each dependency that is declared."""

    def install(self, source, python=sys.executable):
        uv("venv", "--python", python, self.folder)
        into = ["pip", "install", "--python", self.folder]
        uv(*into, "--resolution", "lowest-direct", "-r", CHECKOUT / "pyproject.toml")
        uv(*into, "--no-deps", source)
        return self


def fire(settings, prompt):
    """Run the hook that is registered in Claude Code's settings."""
    (group,) = json.loads(settings.read_bytes())["hooks"]["UserPromptSubmit"]
    payload = hook("UserPromptSubmit", "hooked", prompt=prompt, prompt_id=prompt)
    finish_hook(start_hook(group["hooks"][0]["command"], payload))
