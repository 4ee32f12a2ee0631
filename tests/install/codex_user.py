import json
import tomllib
from pathlib import Path

from provevi import install
from provevi.agents.codex.settings import handlers, settings
from tests.install.machine import Machine


def group(*commands):
    return {"hooks": [{"type": "command", "command": each, "timeout": 5} for each in commands]}


class CodexUser:
    """Codex's settings on a `Machine`, and Codex's rule for which hooks run."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.folder = machine.user / ".codex"
        self.hooks, self.config = self.folder / "hooks.json", self.folder / "config.toml"
        self.system = machine.root / "etc/codex"

    def plans(self, scope="user", **options):
        folder = Path("/") if scope == "managed" else self.machine.project
        return settings.plans(self.machine.wiring, scope, folder, **options)

    def setup(self, scope="user", **options):
        return self._apply(install.prepare_setup(self.machine.home, self.plans(scope, **options)))

    def uninstall(self, scope="user"):
        return self._apply(install.prepare_removal(self.machine.home, self.plans(scope)))

    def inspect(self, scope="user"):
        return install.inspect(self.machine.home, self.plans(scope))

    def problems(self, scope="user"):
        found = [*self.inspect(scope).obstacles, *settings.obstacles(self.machine.project)]
        return " ".join(obstacle.problem for obstacle in found)

    def read(self, path=None):
        path = path or self.config
        text = path.read_text("utf-8-sig") if path.exists() else ""
        return tomllib.loads(text) if path.suffix == ".toml" else json.loads(text or "{}")

    def write(self, content, path=None):
        content = content.encode() if isinstance(content, str) else content
        return self.machine.write(content, path or self.config)

    def append(self, text):
        self.write((self.config.read_bytes() if self.config.exists() else b"") + text.encode())

    def handlers(self, source=None):
        source = source or self.hooks
        for event, groups in self.read(source).get("hooks", {}).items():
            for number, each in enumerate(groups if event != "state" else ()):
                for position, handler in enumerate(each["hooks"]):
                    key = handlers.trust_key(source, event, number, position)
                    yield event, handler, key, handlers.trust_hash(event, handler)

    def running(self, source=None):
        """The event and command of each hook that Codex would run. provevi's are "ours"."""
        state = self.read().get("hooks", {}).get("state", {})
        return [
            (event, "ours" if "provevi-hook" in handler["command"] else handler["command"])
            for event, handler, key, digest in self.handlers(source)
            if state.get(key, {}).get("trusted_hash") == digest and state[key].get("enabled", True)
        ]

    def trust(self, command, extra="", source=None):
        for _, handler, key, digest in list(self.handlers(source)):
            if handler["command"] == command:
                self.append(f'\n[hooks.state."{key}"]\ntrusted_hash = "{digest}"\n{extra}')

    def _apply(self, proposal):
        self.left_to_do = proposal.apply()
        self.said = " ".join(f"{c.summary} {' '.join(c.notes)}" for c in proposal.changes)
        return proposal.changes
