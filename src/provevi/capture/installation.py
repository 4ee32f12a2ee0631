"""Keep recording through an upgrade, which deletes provevi's files and then makes new ones."""

import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from provevi.capture import hook_client, hook_launcher
from provevi.home import Home, write_private

CLIENT = "provevi/capture/hook_launcher.py"
LAUNCHER = Path(sys.prefix, "share", CLIENT)
PACKAGE = Path(hook_client.__file__).parents[1]


def has_launcher() -> bool:
    """Whether the one in `share` leads to this package. A checkout runs its own."""
    launched = hook_launcher.client_under(sys.prefix)
    return LAUNCHER.exists() and _is_same(launched, hook_client.__file__)


def python() -> str:
    """The interpreter, by a name that has no version in it if it has such a name."""
    plain = os.path.join(sys.prefix, "bin", "python")
    return plain if has_launcher() and _is_same(plain, sys.executable) else sys.executable


def client() -> str:
    return str(LAUNCHER) if has_launcher() else hook_launcher.__file__


def spare(home: Home) -> Path:
    return home.path / ".spare-hook"


def keep_spare(home: Home) -> None:
    """Write a client that needs nothing of this installation, and so has no slow path."""
    if not has_launcher():
        return
    outside = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
    source = Path(hook_client.__file__).read_text(encoding="utf-8")
    source = f"__file__ = {f'{spare(home)}/{CLIENT}'!r}\n{source}"
    command = shlex.join([outside, "-I", "-S", "-c", source, str(home.path)])
    write_private(spare(home), os.fsencode(f'exec {command} "$@"\n'))


def has_changed_since(time_ns: int) -> bool:
    """A new commit or another Python leaves the version as it was, so the files have to tell."""
    return any(path.stat().st_ctime_ns > time_ns for path in PACKAGE.rglob("*.py"))


def _is_same(one: str, other: str) -> bool:
    with suppress(OSError):
        return os.path.samefile(one, other)
    return False
