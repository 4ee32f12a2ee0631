"""The store's folder: where each file is, and the secret from which its keys derive."""

import hashlib
import hmac
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, Protocol

from provevi import losses
from provevi.errors import ProveviError

SECRET_BYTES = 32


class Note(Protocol):
    """What stands in for a small file or a lock, in a store that isn't in its folder."""

    name: str

    def __truediv__(self, name: str) -> "Note": ...
    def exists(self) -> bool: ...
    def read_bytes(self) -> bytes: ...
    def touch(self, mode: int = ...) -> None: ...
    def mkdir(self, mode: int, *, exist_ok: bool) -> None: ...
    def unlink(self) -> None: ...
    def write(self, data: bytes, *, replace: bool) -> None: ...
    def append(self, data: bytes) -> None: ...
    def holding(self, seconds: float) -> AbstractContextManager[int | None]: ...


class Home:
    is_local = True  # If not, no other process can open it by its path.

    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.toml"
        self.ledger = path / "ledger.db"
        self.index = path / "index.db"
        self.deliveries = path / "deliveries.db"
        self.secret = self.note("secret.key")
        self.signing_key = self.note("signing.key")
        self.spool = path / "spool"
        self.erased = self.note("erased-secrets.json")
        self.unscrubbed = self.note("erasure.unfinished")
        self.places = self.note("places")
        self.verification = self.note(".verification.json")  # The dot keeps it out of backups.
        self.left_out = path / "left-out-hooks.json"
        self.losses = path / losses.FOLDER
        self.prices = path / "prices.cache"
        self.log = path / "recorder.log"
        self.socket = path / "recorder.sock"
        self.port = path / "recorder.port"
        self.stopped = path / "recorder.stopped"
        self.anchors = path / "anchors"
        self.membership = path / "hub.json"
        self.hubs = path / "hubs-seen.json"
        self.runs = path / "runs"
        self.run_inboxes = path / "inbox" / "runs"
        self._keys: dict[str, bytes] = {}

    @classmethod
    def find(cls) -> "Home":
        """Return the folder that `PROVEVI_HOME` names, or else the platform's."""
        if named := os.environ.get("PROVEVI_HOME"):
            return cls.at(named)
        import platformdirs

        return cls(platformdirs.user_data_path("provevi"))

    @classmethod
    def at(cls, folder: str | os.PathLike[str]) -> "Home":
        return cls(Path(os.path.abspath(os.path.expanduser(folder))))

    def inbox(self, agent: str) -> Path:
        """Where an agent drops raw bodies: the one place here that can hold a plain secret."""
        return self.path / "inbox" / agent

    def may_have_destinations(self) -> bool:
        return self._config_names(b"destinations")

    def may_have_anchors(self) -> bool:
        return self._config_names(b"anchors")

    def _config_names(self, section: bytes) -> bool:
        """A look that spares most processes the loading of all that sends."""
        try:
            return section in self.config.read_bytes()
        except OSError:
            return False

    def note(self, name: str) -> Path | Note:
        return self.path / name

    def lock(self, name: str) -> Path | Note:
        return self.note(f"{name}.lock")

    def size(self) -> int:
        return sum(path.stat().st_size for path in self.path.glob("*.db*"))

    def create(self) -> None:
        if not self.ledger.exists():
            # `losses` is made now, as a full disk still has room for empty files in it.
            for folder in (self.path, self.spool, self.losses):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.chmod(0o700)  # The user may have made the folder, to put a config in it.

    def key(self, purpose: str) -> bytes:
        return hmac.digest(self._secret, purpose.encode(), hashlib.sha256)

    def digest(self, purpose: str, data: bytes) -> bytes:
        """Return a keyed hash: it recognises data again, and tells others nothing about it."""
        if purpose not in self._keys:
            self._keys[purpose] = self.key(purpose)
        return hmac.digest(self._keys[purpose], data, hashlib.sha256)[:16]

    @property
    def api_token(self) -> str:
        """Reads everything."""
        return self.key("api token")[:24].hex()

    @property
    def otlp_token(self) -> str:
        """Can only write, because it sits in an agent's settings."""
        return self.key("otlp token")[:24].hex()

    @cached_property
    def _secret(self) -> bytes:
        # The signing key is made after the secret, so ask for it first.
        established = self.signing_key.exists()
        if not self.secret.exists():
            self.create()
            if established:
                losses.note(
                    self.path, "secret.key was deleted: tokens change, and files are stored again"
                )
        return random_key(self.secret)


class RunHome(Home):
    """The same store, as one `provevi run` uses it: with a socket and an inbox of its own."""

    def __init__(self, path: Path, run: str) -> None:
        super().__init__(path)
        self.run = run
        self.folder = self.runs / run  # It is locked while the run lasts, and deleted afterwards.
        self.socket = self.folder / self.socket.name
        self.inboxes = self.run_inboxes / run

    def inbox(self, agent: str) -> Path:
        return self.inboxes / agent


def random_key(path: Path | Note) -> bytes:
    """Return the key in a file, making it first if need be. Racing processes get the same one."""
    if not path.exists():
        write_private(path, os.urandom(SECRET_BYTES), replace=False)
    key = path.read_bytes()
    if len(key) != SECRET_BYTES:
        raise ProveviError(f"{path} is damaged. Restore it from a backup of the store.")
    return key


def write_private(path: Path | Note, data: bytes, *, replace: bool = True) -> None:
    """Write a file that only its owner can read. It appears whole, on disk, or not at all."""
    if not isinstance(path, Path):
        path.write(data, replace=replace)
        return
    with draft_of(path) as draft, suppress(FileExistsError):
        with created(draft) as file:
            file.write(data)
        (os.replace if replace else os.link)(draft, path)
    sync_folder(path.parent)


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Yield a hidden name beside a file, and delete whatever is left under it."""
    draft = path.with_name(f".{path.name[:50]}.{os.urandom(6).hex()}.part")
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def created(path: Path) -> Iterator[BinaryIO]:
    """Yield a new private file. Afterwards its content is on disk."""
    with open(path, "xb", opener=open_private) as file:
        yield file
        if file.tell():
            file.flush()
            os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def append_private(path: Path | Note, data: bytes) -> None:
    if not isinstance(path, Path):
        path.append(data)
        return
    with open(path, "ab", opener=open_private) as file:
        file.write(data)


def open_private(path: str | Path, flags: int) -> int:
    return os.open(path, flags, 0o600)
