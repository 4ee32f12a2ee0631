"""Bring a backup back: unpack and verify it beside the store, then have the two change places."""

import errno
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from itertools import count as numbers
from pathlib import Path

from msgspec import Struct

from provevi import config, locks
from provevi.anchors import hubs
from provevi.api import recording
from provevi.api.backup import backup, zipping
from provevi.api.backup.zipping import Archive, BadBackup
from provevi.api.store import Store
from provevi.capture import daemon, intake
from provevi.capture.run.folders import abandoned
from provevi.database import DatabaseError
from provevi.errors import ProveviError
from provevi.home import SECRET_BYTES, Home, Note, sync_folder, write_private
from provevi.ledger.header import EntryKind
from provevi.limits import MIB
from provevi.model.wording import count

# What passes from the store that is replaced to the restored one, and wins over the backup's.
OF_THIS_MACHINE = ("receipts", "recorder.port", "spool")
# Likewise, if it is a later state of the same store: wishes about privacy must not be rolled back.
OF_THIS_STORE = ("credentials.json", "hub.json", "places", "erased-secrets.json", "losses")
# Nor must evidence.
OF_ITS_ANCHORS = ("anchors/receipts", "anchors/alarms", "hubs-seen.json")
# Raw bodies have their secrets, and nothing would empty the old folder. A hub has its own backup.
MOVED_OVER = ("inbox", "hub")
ROOTS = "anchors"  # Its own files are the authorities' roots, which the config names.


class Outlook(Struct):
    """What restoring does."""

    made_at: datetime
    entries: int
    store: str
    aside: str | None  # Where the present store goes, if there is one.
    needs_setup: bool
    warnings: list[str]


@contextmanager
def prepared(home: Home, path: Path) -> Iterator["Restoration"]:
    """Nothing is changed, and nothing is left behind, unless `apply` is called."""
    place = home.path.resolve()
    if os.path.ismount(place):
        raise ProveviError(
            f"{place} is a mount point, so it can't be moved aside. "
            "Restore with PROVEVI_HOME set to a new folder inside it."
        )
    place.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{place.name[:50]}.", dir=place.parent) as scratch:
        copy = Home(Path(scratch, "store"))
        copy.create()
        with zipping.opened(path) as archive:
            _unpack(path, archive, copy)
        yield Restoration(home, copy, archive.manifest.made_at)


class Restoration:
    def __init__(self, home: Home, copy: Home, made_at: datetime) -> None:
        self._home, self._copy, self._place = home, copy, home.path.resolve()
        self._is_same_store = _content(home.secret) == _content(copy.secret)
        self._check_idle()
        with closing(backup.read_only(copy.ledger)) as db:
            entries = db.execute("SELECT count(*) FROM entries").get
        is_there = self._place.is_dir() and any(self._place.iterdir())
        aside = self._free_name() if is_there or self._place.is_file() else None
        self.outlook = Outlook(
            made_at,
            entries,
            str(home.path),
            str(aside) if aside else None,
            needs_setup=not (self._is_same_store and home.port.exists()),
            warnings=[*self._ledger_warnings(), *self._config_warnings()],
        )

    def apply(self) -> None:
        """Hooks go on meanwhile, into the spool, which the restored store takes over."""
        home = self._home
        self._check_idle()
        was_stopped, ran = home.stopped.exists(), daemon.find(home) is not None
        try:
            if home.path.is_dir():
                with suppress(OSError):  # A store that can't be written can still be replaced.
                    home.stopped.touch(0o600)
                    with locks.holding(home.lock("start"), daemon.START_SECONDS):
                        pass  # A hook may be starting a recorder just now.
                daemon.stop(home)
                self._take_over(self._place, self._copy.path, self._heirlooms())
                hubs.cut_back(self._copy, self.outlook.entries)
            self._copy.stopped.touch(0o600)
            for folder, _, _ in os.walk(self._copy.path):
                sync_folder(Path(folder))
            for replaced in self._change_places():
                with suppress(OSError):
                    intake.wait_for_hooks(Home(replaced))
                self._take_over(replaced, self._place, ["spool"])
                self._move_over(replaced)
        finally:
            if not was_stopped:
                with suppress(OSError):
                    home.stopped.unlink()
            if ran:
                recording.start(Home(home.path))

    def _change_places(self) -> list[Path]:
        """Return the replaced folders. A hook may start a new store between the two moves."""
        replaced: list[Path] = []
        aside = Path(self.outlook.aside) if self.outlook.aside else self._free_name()
        while True:
            try:
                self._copy.path.rename(self._place)
                break
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST, errno.ENOTDIR):
                    if replaced:
                        replaced[0].rename(self._place)
                    raise
            target = aside / f"meanwhile-{len(replaced)}" if replaced else aside
            replaced.append(self._place.rename(target))
            self.outlook.aside = str(aside)
        sync_folder(self._place.parent)
        return replaced

    def _heirlooms(self) -> list[str]:
        names = [*OF_THIS_MACHINE]
        if self._is_same_store:
            names += [*OF_THIS_STORE, ROOTS, *OF_ITS_ANCHORS]
        return [*names, ROOTS, self._home.config.name] if self._keeps_config() else names

    def _keeps_config(self) -> bool:
        if not self._home.config.exists():
            return False
        try:
            config.load(self._home.config)
        except config.ConfigError:
            return False
        return self._is_same_store or not self._copy.config.exists()

    @staticmethod
    def _take_over(old: Path, new: Path, names: list[str]) -> None:
        for name in names:
            for source in (old / name).glob("[!.]*") if (old / name).is_dir() else [old / name]:
                target = new / source.relative_to(old)
                if source.is_file() and _content(source) != _content(target):
                    for folder in reversed(target.relative_to(new).parents):
                        (new / folder).mkdir(mode=0o700, exist_ok=True)
                    with suppress(FileNotFoundError):  # A spooled event has just been recorded.
                        write_private(target, source.read_bytes())

    def _move_over(self, replaced: Path) -> None:
        for name in MOVED_OVER:
            with suppress(OSError):
                (replaced / name).rename(self._place / name)

    def _check_idle(self) -> None:
        runs = {path.name for path in self._home.runs.glob("[!.]*")}
        if runs - {run.run for run in abandoned(self._home)}:
            raise ProveviError("A `provevi run` is using the store. Restore once it has ended.")
        serving = self._place / "hub" / "serving.lock"
        with suppress(OSError), locks.holding(serving, 0, shared=True) as turn:
            if turn is None:
                raise ProveviError(f"A hub is serving {serving.parent}. Stop it, and then restore.")

    def _free_name(self) -> Path:
        name = f"{self._place.name}.replaced-{time.strftime('%Y%m%d-%H%M%S')}"
        names = (self._place.with_name(f"{name}-{n}" if n else name) for n in numbers())
        return next(path for path in names if not os.path.lexists(path))

    def _ledger_warnings(self) -> Iterator[str]:
        if not self._home.ledger.exists():
            return
        try:
            later, erasures = _lacking(self._copy, self._home)
        except DatabaseError:
            yield "The present ledger can't be read. Anything erased since the backup comes back."
            return
        if later:
            yield f"The backup lacks {count(later, 'entry', 'entries')} of the present store."
        if later and self._home.anchors.exists():
            yield "Anchors that saw those will report a rollback. See `provevi anchor accept`."
        if later and self._home.hubs.exists():
            yield "A hub that saw those will report a rollback. See `provevi sync --accept`."
        if erasures:
            yield (
                f"The present store has {count(erasures, 'erasure')} that the backup lacks, so "
                "erased or pruned content comes back. Erase it again, and destroy the backup."
            )

    def _config_warnings(self) -> Iterator[str]:
        present, saved = _content(self._home.config), _content(self._copy.config)
        if self._keeps_config():
            if saved not in (None, present):
                yield "config.toml has changed since the backup. The present one stays."
        elif saved not in (None, present):
            yield (
                f"The backup's config.toml {'replaces the present one' if present else 'applies'}, "
                "with its excluded folders and whatever it sends elsewhere."
            )
            sends = self._copy.may_have_destinations() or self._copy.may_have_anchors()
            if sends and not self._is_same_store:
                yield "No backup holds credentials. Add each destination or anchor that needs them."


def _unpack(path: Path, archive: Archive, copy: Home) -> None:
    if archive.size > shutil.disk_usage(copy.path).free:
        raise BadBackup(path, f"it needs {archive.size // MIB:,} MiB beside the store")
    for needed in (copy.ledger, copy.secret, copy.signing_key):
        if needed.name not in archive.names:
            raise BadBackup(path, f"it lacks {needed.name}")
    # Checking the copy must neither follow the archive's config nor add to its ledger.
    later = {n for n in archive.names if n == copy.config.name or n.startswith("spool/")}
    archive.unpack([name for name in archive.names if name not in later], copy.path)
    try:
        fault = _fault(copy, archive.names)
    except (DatabaseError, ProveviError) as error:
        fault = str(error).replace(f"{copy.path}/", "its ").rstrip(".")
    if fault:
        raise BadBackup(path, fault)
    archive.unpack(later, copy.path)


def _fault(copy: Home, names: list[str]) -> str | None:
    if {len(copy.secret.read_bytes()), len(copy.signing_key.read_bytes())} != {SECRET_BYTES}:
        return "a key in it is damaged"
    if folders := [path.name for path in (copy.config, copy.deliveries) if path.is_dir()]:
        return f"its {folders[0]} is a folder"
    for name in (name for name in names if name.endswith(".db")):
        with closing(backup.read_only(copy.path / name)) as db:
            if db.execute(_PROGRAMS).get:
                return f"its {name} holds views, triggers or computed columns"
            if db.pragma("quick_check") != "ok":
                return f"its {name} is damaged"
            if name == copy.ledger.name and not db.pragma("user_version"):
                return f"its {name} is not a ledger"
    with Store(copy) as store:
        return backup.fault_of(store)


# What could run without end, or change entries after they were verified.
_PROGRAMS = """
SELECT count(*) FROM sqlite_schema AS thing
WHERE CASE WHEN type NOT IN ('table', 'index') OR NOT rootpage THEN 1
    ELSE EXISTS (SELECT 1 FROM pragma_table_xinfo(thing.name) WHERE hidden) END
"""


def _lacking(copy: Home, present: Home) -> tuple[int, int]:
    """Count the present store's entries, and its erasures, that the copy doesn't hold."""
    with closing(backup.read_only(present.ledger)) as db:
        db.execute("ATTACH ? AS copy", (str(copy.ledger),))
        counts: tuple[int, int] = db.execute(
            """
            SELECT count(*), count(*) FILTER (WHERE substr(own.header, 2, 1) = ?)
            FROM main.entries AS own LEFT JOIN copy.entries AS saved USING (id)
            WHERE saved.header IS NOT own.header
            """,
            (bytes([EntryKind.ERASURE]),),
        ).get
        return counts


def _content(path: Path | Note) -> bytes | None:
    with suppress(OSError):
        return path.read_bytes()
    return None
