"""Read a git repository, without changing it or running anything that its settings name."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from provevi import limits
from provevi.errors import ProveviError, WrongCall

SECONDS = 20
RECENT_COMMITS = 200  # Of one clone, among which to look for any that another has too.

# Only plumbing is run, and it is never asked for a patch, so no filter or diff driver applies.
_OPTIONS = ("--no-pager", "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}")
# An empty list of protocols stops a fetch in versions that don't know of GIT_NO_LAZY_FETCH.
_ENVIRONMENT = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}


class Unavailable(ProveviError):
    """git is missing, or can't answer."""


class Revision(NamedTuple):
    sha: str
    subject: str
    authored_ms: int
    committed_ms: int


class Change(NamedTuple):
    old_path: str
    path: str
    old_blob: str | None
    blob: str | None


def root_of(path: str) -> str | None:
    """Return the top of the checkout that holds a path."""
    while not os.path.exists(os.path.join(path, ".git")):
        path, name = os.path.split(path)
        if not name:
            return None
    return path


def repository_of(root: str) -> str:
    """Return the folder that all worktrees of a checkout share."""
    folder = os.path.join(root, ".git")
    if os.path.isfile(folder):
        with suppress(OSError, ValueError), open(folder) as link:
            folder = os.path.join(root, link.readline(4096).removeprefix("gitdir:").strip())
    return re.sub(r"/worktrees/[^/]+$", "", os.path.realpath(folder))


def share_history(one: str, other: str) -> bool:
    with suppress(Unavailable):
        recent = _git(other, "rev-list", f"-{RECENT_COMMITS}", "HEAD", "--").decode()
        return b" commit " in _git(one, "cat-file", "--batch-check", given=recent)
    return False


def revision(root: str, name: str) -> Revision:
    answer = _git(root, "cat-file", "--batch", given=f"{name}^{{commit}}\n")
    head, _, message = answer.decode(errors="replace").partition("\n\n")
    times = re.findall(r"(?m)^(?:author|committer) .* (\d+) [+-]\d+$", head)
    if len(times) != 2:
        if re.fullmatch("[0-9a-f]{4,}", name):
            shas = _git(root, "rev-parse", f"--disambiguate={name}").decode().split()
            if len(shas) > 1:
                raise WrongCall(f"{len(shas)} objects start with {name}: {', '.join(shas[:8])}")
        raise Unavailable(f"{root} has no commit {name}")
    subject = message.strip().partition("\n")[0].strip()
    return Revision(head.partition(" ")[0], subject, int(times[0]) * 1000, int(times[1]) * 1000)


def changes(root: str, sha: str) -> Iterator[Change]:
    """A merge has none of its own."""
    words = ("-r", "-z", "-M", "--root", "--no-commit-id", "--no-ext-diff", "--no-textconv")
    fields = iter(_git(root, "diff-tree", *words, sha).decode(errors="replace").split("\0")[:-1])
    for field in fields:
        _, _, old, new, status = field.split()
        old_path = next(fields)
        path = next(fields) if status[0] in "RC" else old_path
        yield Change(
            old_path, path, old if old.strip("0") else None, new if new.strip("0") else None
        )


def contents(root: str, names: Sequence[str]) -> dict[str, bytes]:
    """Leave out what is missing or too large."""
    if not names:
        return {}
    listed = _git(root, "cat-file", "--batch-check", given="".join(f"{name}\n" for name in names))
    sizes = {
        name: int(row.split()[2])
        for name, row in zip(names, listed.splitlines(), strict=False)
        if re.fullmatch(rb"\w+ blob \d+", row) and int(row.split()[2]) <= limits.BLAMED_BYTES
    }
    data = _git(root, "cat-file", "--batch", given="".join(f"{name}\n" for name in sizes))
    found, at = {}, 0
    for name, size in sizes.items():
        at = data.index(b"\n", at) + 1
        found[name], at = data[at : at + size], at + size + 1
    return found


def commits_since(root: str, at_ms: int) -> list[tuple[int, str]]:
    """Return the time and hash of each commit from the last one before a time on, oldest first."""
    second, listed = max(at_ms // 1000, 1), b""
    with suppress(Unavailable):
        for limit in (["-1", f"--min-age={second - 1}"], [f"--max-age={second}"]):
            listed += _git(root, "rev-list", "--timestamp", *limit, "HEAD", "--")
    rows = map(str.split, reversed(listed.decode().splitlines()))
    return sorted(((int(at) * 1000, sha) for at, sha in rows), key=lambda each: each[0])


def _git(root: str, *words: str, given: str = "") -> bytes:
    import subprocess

    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(
            ["git", *_OPTIONS, "-C", root, *words],
            input=os.fsencode(given),
            capture_output=True,
            env=inherited | _ENVIRONMENT,
            timeout=SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(f"git couldn't be run ({error})") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise Unavailable(f"git couldn't read {root} ({said})")
    return done.stdout
