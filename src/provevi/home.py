"""The store's folder: where each file is, and the secret from which its keys derive."""

import hashlib
import hmac
import os
from functools import cached_property
from pathlib import Path

from provevi import losses
from provevi.errors import ProveviError

SECRET_BYTES = 32


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.toml"
        self.ledger = path / "ledger.db"
        self.index = path / "index.db"
        self.deliveries = path / "deliveries.db"
        self.secret = path / "secret.key"
        self.signing_key = path / "signing.key"
        self.spool = path / "spool"
        self.erased = path / "erased-secrets.json"
        self.unscrubbed = path / "erasure.unfinished"
        self.places = path / "places"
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

    def lock(self, name: str) -> Path:
        return self.path / f"{name}.lock"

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


def random_key(path: Path) -> bytes:
    """Return the key in a file, making it first if need be. Racing processes get the same one."""
    if not path.exists():
        write_private(path, os.urandom(SECRET_BYTES), replace=False)
    key = path.read_bytes()
    if len(key) != SECRET_BYTES:
        raise ProveviError(f"{path} is damaged. Restore it from a backup of the store.")
    return key


def write_private(path: Path, data: bytes, *, replace: bool = True) -> None:
    """Write a file that only its owner can read. It appears whole, on disk, or not at all."""
    draft = path.with_name(f".{path.name}.{os.urandom(6).hex()}")
    try:
        with open(draft, "xb", opener=open_private) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        (os.replace if replace else os.link)(draft, path)
    except FileExistsError:
        pass
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def open_private(path: str | Path, flags: int) -> int:
    return os.open(path, flags, 0o600)
