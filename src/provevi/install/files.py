"""Read and replace a file that belongs to another program."""

import os
import shutil
import stat
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from provevi import limits, locks
from provevi.errors import ProveviError
from provevi.home import created, draft_of

LOCK_SECONDS = 10.0


class LeftAlone(ProveviError):
    def __init__(self, path: Path, cause: str, line: int | None = None) -> None:
        place = f"{path}, line {line}" if line else path
        self.cause = f"{place}: {cause}"
        super().__init__(f"{self.cause}. The file was left alone; fix that and try again.")


class ReadOnly(LeftAlone):
    pass


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        other = f" ({error.filename})" if error.filename not in (None, str(path)) else ""
        refusal = ReadOnly if isinstance(error, PermissionError) else LeftAlone
        raise refusal(path, f"{error.strerror or error}{other}") from error


def target(path: Path) -> Path:
    """Follow links, dangling ones too, so that a write leaves them links."""
    return Path(os.path.realpath(path))


def read(path: Path) -> bytes | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(status.st_mode):
        raise LeftAlone(path, "it is not a regular file")
    if status.st_size > limits.SETTINGS_BYTES:
        raise LeftAlone(path, f"it is larger than {limits.SETTINGS_BYTES // limits.MIB} MiB")
    return path.read_bytes()


def may_mention(path: Path, word: bytes) -> bool:
    try:
        return word in (read(path) or b"").lower()
    except NotADirectoryError:
        return False
    except (OSError, LeftAlone):
        return True


def check_writable(path: Path) -> None:
    # A rename, and root, would both get past the mode, which is still the user's wish.
    if path.exists() and not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        raise ReadOnly(path, "it is read-only")
    folder = next(parent for parent in path.parents if parent.exists())
    if not os.access(folder, os.W_OK):
        raise ReadOnly(path, f"the folder {folder} is read-only")


def closed_to_others(path: Path) -> Path | None:
    """Return the file, or the folder above it, that keeps other users from reading it."""
    needs = dict.fromkeys(reversed(path.parents), stat.S_IXOTH) | {path: stat.S_IROTH}
    return next((place for place, right in needs.items() if not place.stat().st_mode & right), None)


def open_to_change(path: Path) -> Path | None:
    """Return the file, or the folder above it, by which a user other than root could replace it."""
    for place in (*reversed(path.parents), path):
        status = place.stat()
        if status.st_uid or (status.st_mode & stat.S_IWOTH and not status.st_mode & stat.S_ISVTX):
            return place
    return None


def git_would_commit(path: Path) -> bool:
    """Whether the file is in a work tree, and is tracked or not ignored."""
    root = next((folder for folder in path.parents if os.path.exists(folder / ".git")), None)
    if root is None:
        return False
    command = ["git", "-C", str(root), "-c", "core.fsmonitor=false", "check-ignore", str(path)]
    try:
        return subprocess.run(command, capture_output=True, timeout=10).returncode != 0
    except (OSError, subprocess.TimeoutExpired):
        return True


def make_folders(path: Path, public: bool = False) -> list[str]:
    """Make the folders above a file, and return those that were missing."""
    missing = [folder for folder in reversed(path.parents) if not folder.exists()]
    for folder in missing:
        folder.mkdir(mode=0o700, exist_ok=True)
        if public:
            folder.chmod(0o755)
    return [str(folder) for folder in missing]


def remove_empty_folders(folders: Iterable[str]) -> None:
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            os.rmdir(folder)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Lock the file's folder: that leaves no lock file behind, and holds between stores."""
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        if not locks.acquire(folder, LOCK_SECONDS):
            raise LeftAlone(path, "another process holds the lock on its folder")
        yield
        os.fsync(folder)
    finally:
        os.close(folder)


def swap(path: Path, before: bytes | None, after: bytes | None, public: bool = False) -> bool:
    """Replace the content in one step, unless it is no longer `before`. None means no file.

    Agents and editors don't take the lock, hence the last look just before the rename.
    """
    with draft_of(path) as draft:
        if after is not None:
            _write_like(draft, after, None if before is None else path)
            if public and before is None:
                draft.chmod(0o644)
        if read(path) != before:
            return False
        if after is None:
            path.unlink()
        else:
            draft.replace(path)
        return True


def _write_like(draft: Path, content: bytes, original: Path | None) -> None:
    with created(draft) as file:
        if original:
            wanted, made = original.stat(), draft.stat()
            if (wanted.st_uid, wanted.st_gid) != (made.st_uid, made.st_gid):
                os.chown(draft, wanted.st_uid, wanted.st_gid)
            shutil.copystat(original, draft)
        file.write(content)
