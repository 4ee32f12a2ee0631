"""Start the recorder at login, as a systemd user unit or a launchd agent."""

import os
import plistlib
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from provevi.home import Home
from provevi.install import files, receipts
from provevi.install.change import Change, Proposal, unified_diff
from provevi.install.receipts import Receipt

MARK = "Written by `provevi setup`, and removed by `provevi uninstall`."
COMMAND_SECONDS = 30

Command = list[str]


class Systemd:
    unit = "provevi.service"

    def path(self) -> Path:
        config = os.environ.get("XDG_CONFIG_HOME", "")
        folder = Path(config) if os.path.isabs(config) else Path.home() / ".config"
        return folder / "systemd/user" / self.unit

    def render(self, argv: Sequence[str], environment: Mapping[str, str]) -> bytes:
        if re.search(r"""[$"'\\\x00-\x1f\x7f]""", argv[0]):
            # systemd refuses or misreads these in a program's name, but not in an argument.
            argv = ["/bin/sh", "-c", 'exec "$@"', "sh", *argv]
        lines = [
            f"# {MARK}",
            "[Unit]",
            "Description=provevi, a flight recorder for coding agents",
            "",
            "[Service]",
            "ExecStart=" + " ".join(_quote(word).replace("$", "$$") for word in argv),
            *(f"Environment={_quote(f'{name}={value}')}" for name, value in environment.items()),
            "WorkingDirectory=/",  # `python -m` would import from the home folder.
            "Restart=on-failure",
            "RestartSec=5",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return "".join(f"{line}\n" for line in lines).encode()

    def start(self, changed: bool) -> list[Command]:
        return [
            ["systemctl", "--user", "daemon-reload"],
            ["systemctl", "--user", "enable", self.unit],
            ["systemctl", "--user", "restart" if changed else "start", self.unit],
        ]

    def stop(self) -> list[Command]:
        return [["systemctl", "--user", "disable", "--now", self.unit]]

    def forget(self) -> list[Command]:
        return [["systemctl", "--user", "daemon-reload"]]


class Launchd:
    label = "provevi.recorder"

    def path(self) -> Path:
        return Path.home() / "Library/LaunchAgents" / f"{self.label}.plist"

    def render(self, argv: Sequence[str], environment: Mapping[str, str]) -> bytes:
        job = {
            "Label": self.label,
            "ProgramArguments": list(argv),
            "EnvironmentVariables": dict(environment),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
        }
        return plistlib.dumps(job).replace(b"<plist", f"<!-- {MARK} -->\n<plist".encode(), 1)

    def start(self, changed: bool) -> list[Command]:
        # Loading a job that is loaded only warns, whereas `bootstrap` fails.
        load = [["launchctl", "load", "-w", str(self.path())], ["launchctl", "start", self.label]]
        return [["launchctl", "unload", str(self.path())], *load] if changed else load

    def stop(self) -> list[Command]:
        return [["launchctl", "remove", self.label]]

    def forget(self) -> list[Command]:
        return []


def prepare_setup(home: Home, argv: Sequence[str], environment: Mapping[str, str]) -> Proposal:
    """Plan a service that runs `argv`, and runs it again unless it exits with 0.

    The environment is written and shown as it is, so it must hold no secret.
    """
    manager = _manager()
    path, content = manager.path(), manager.render(argv, environment)

    def work() -> list[str]:
        target = files.target(path)
        with files.explained(path):
            made = files.make_folders(target)
            with files.locked(target):
                before = _read_replaceable(path)
                _note_folders(home, path, made)
                _swap(target, before, content)
        return _run(manager.start(before not in (None, content)), "To start the service")

    with files.explained(path):
        before = _read_replaceable(path)
        summary = "Start the recorder at login"
        return Proposal([_change(path, before, content, summary)], work)


def prepare_removal(home: Home) -> Proposal:
    manager = _manager()
    path = manager.path()

    def work() -> list[str]:
        target = files.target(path)
        with files.explained(path):
            if (before := _read_ours(path)) is None:
                return []
            notes = _run(manager.stop(), "If the service still runs")
            with files.locked(target):
                _swap(target, before, None)
            _run(manager.forget(), "To finish")
            if receipt := receipts.load(home, target):
                files.remove_empty_folders(receipt.folders)
                receipts.save(home, target, None)
        return notes

    with files.explained(path):
        return Proposal([_change(path, _read_ours(path), None, "Remove the service")], work)


def is_installed() -> bool:
    path = _manager().path()
    with files.explained(path):
        return _read_ours(path) is not None


def _manager() -> Systemd | Launchd:
    return Launchd() if sys.platform == "darwin" else Systemd()


def _read_ours(path: Path) -> bytes | None:
    content = files.read(path) if os.path.isfile(path) else None
    return content if content and MARK.encode() in content else None


def _read_replaceable(path: Path) -> bytes | None:
    content = files.read(path)
    if content is not None and MARK.encode() not in content:
        raise files.LeftAlone(path, "it holds a service that provevi didn't write")
    return content


def _note_folders(home: Home, path: Path, made: list[str]) -> None:
    if made:
        receipts.save(home, files.target(path), Receipt(file=None, folders=made))


def _swap(target: Path, before: bytes | None, after: bytes | None) -> None:
    if before != after and not files.swap(target, before, after):
        raise files.LeftAlone(target, "another program is changing it")


def _change(path: Path, before: bytes | None, after: bytes | None, summary: str) -> Change:
    if before == after:
        return Change(path=str(path), changed=False, summary="Nothing to change", diff="")
    files.check_writable(files.target(path))
    # The old lines aren't shown, since the user may have added a secret to them.
    old = None if before is None else "…"
    diff = unified_diff(path, old, None if after is None else after.decode())
    return Change(path=str(path), changed=True, summary=summary, diff=diff)


def _run(commands: list[Command], purpose: str) -> list[str]:
    """Run the commands in order. If one fails, return a note with those that remain."""
    for done, command in enumerate(commands):
        try:
            result = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, timeout=COMMAND_SECONDS
            )
            if result.returncode == 0:
                continue
            cause = " ".join(result.stderr.decode(errors="replace").split()) or "it failed"
        except OSError:
            cause = "it isn't available"
        except subprocess.TimeoutExpired:
            cause = "it didn't answer"
        remaining = " && ".join(map(shlex.join, commands[done:]))
        return [f"{command[0]} did not do its part ({cause}). {purpose}, run: {remaining}"]
    return []


def _quote(word: str) -> str:
    """Quote as systemd.syntax(7) says, and keep `%` from being read as a specifier."""
    escaped = re.sub(r'["\\]', r"\\\g<0>", word).replace("%", "%%")
    return '"' + re.sub(r"[\x00-\x1f\x7f]", lambda m: f"\\x{ord(m[0]):02x}", escaped) + '"'
