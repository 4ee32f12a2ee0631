"""Recorded paths, which may be from another machine and so are only text."""

import posixpath
import re

LONGEST = 1024

_DRIVE = re.compile(r"/?([A-Za-z]):[/\\]")


def normal(path: str) -> str:
    """Return a path with forward slashes and no dots. `C:\\code` becomes `/c:/code`."""
    if drive := _DRIVE.match(path):
        path = f"/{drive[1].lower()}:/{path[drive.end() :]}"
    return posixpath.normpath(path.replace("\\", "/"))


def joined(folder: str | None, path: str) -> str:
    if not folder or path.startswith(("/", "~")) or _DRIVE.match(path):
        return normal(path)
    return normal(f"{folder}/{path}")


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def ends_with(path: str, tail: str) -> bool:
    return f"/{path}".endswith(f"/{tail}")
