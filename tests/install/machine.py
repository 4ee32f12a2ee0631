import json
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from provevi import install
from provevi.agents.claude_code import settings
from provevi.home import Home
from provevi.model.plans import Plan, Scope, Wiring

TOKEN = "5eed" * 12
COMMAND = "/venv/bin/python -IS hook.py || true # provevi-hook"
THEIRS = {"hooks": [{"type": "command", "command": "say done"}]}


class Machine:
    """A user with Claude Code's settings, a project and a store, all under one folder."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.user, self.project, self.bin = root / "user", root / "project", root / "bin"
        for folder in (self.user, self.project, self.bin):
            folder.mkdir(exist_ok=True)
        self.managed = root / "managed"
        self.home = Home(root / "store")
        self.file = self.user / ".claude/settings.json"
        self.wiring = Wiring(
            hook_command=COMMAND,
            hook_mark="# provevi-hook",
            otlp_endpoint="http://127.0.0.1:40001",
            otlp_token=TOKEN,
            inbox=self.home.inbox("claude-code"),
        )

    @property
    def handler(self) -> Any:
        return self.plan().hooks.handler_for("Stop")

    def rewire(self, **changes: Any) -> None:
        self.wiring = replace(self.wiring, **changes)

    def plan(self, scope: Scope = "user", **options: Any) -> Plan:
        return settings.plans(self.wiring, scope, self.project, **options)[0]

    def setup(self, scope: Scope = "user", **options: Any) -> install.Change:
        proposal = install.prepare_setup(self.home, [self.plan(scope, **options)])
        proposal.apply()
        return proposal.changes[0]

    def uninstall(self, scope: Scope = "user") -> install.Change:
        proposal = install.prepare_removal(self.home, [self.plan(scope)])
        proposal.apply()
        return proposal.changes[0]

    def inspect(self, scope: Scope = "user") -> install.Registration:
        return install.inspect(self.home, [self.plan(scope)])

    def write(self, content: bytes | dict[str, Any], path: Path | None = None) -> bytes:
        if isinstance(content, dict):
            content = json.dumps(content, indent=2).encode() + b"\n"
        path = path or self.file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return content

    def read(self) -> Any:
        return json.loads(self.file.read_bytes())
