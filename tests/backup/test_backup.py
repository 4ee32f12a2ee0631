"""A backup is whole and private, and restoring one loses nothing and trusts nothing."""

import json
import os
import random
import shutil
import stat
import threading
import zipfile
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from provevi.api import recording
from provevi.api.backup import backup, zipping
from provevi.api.backup.restoring import prepared
from provevi.api.backup.zipping import MANIFEST, BadBackup
from provevi.api.store import Store
from provevi.api.verifying import verifying
from provevi.capture import daemon
from provevi.capture.run import folders
from provevi.errors import ProveviError
from provevi.home import Home, RunHome
from provevi.ledger import blocks
from provevi.ledger.header import EntryKind
from provevi.privacy.places import Places
from tests import feed
from tests.processes import fire
from tests.transcripts import hook


def tool(name):
    return hook("PreToolUse", tool_name="Bash", tool_input={}, tool_use_id=f"t{name}")


def record(home, *names):
    with Store(Home(home.path)) as store:
        for name in names:
            feed.hook(store, tool(name), feed.now_ms())


def tool_calls(home):
    with Store(Home(home.path)) as store:
        assert verifying.verify(store).ok
        return feed.totals(store).tool_calls


def restore(home, file):
    with prepared(Home(home.path), file) as restoration:
        restoration.apply()
    return restoration.outlook


def contents(file):
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def tree(folder):
    paths = (path for path in folder.rglob("*") if not path.name.endswith(("-wal", "-shm")))
    return {path: path.is_file() and path.read_bytes() for path in paths}


@pytest.fixture
def file(home, tmp_path):
    record(home, 1, 2, 3)
    return Path(backup.make(home, tmp_path / "saved.zip").path)


def test_it_holds_what_cant_be_rebuilt_and_no_credential(home, tmp_path):
    record(home, 1)
    kept = ["config.toml", "anchors/some/note", "places/ab", "new-file"]
    left = ["credentials.json", "inbox/codex/a", "receipts/a.json", "recorder.port", "spool/.draft"]
    for name in kept + left:
        (home.path / name).parent.mkdir(parents=True, exist_ok=True)
        (home.path / name).write_text("# text")
    with closing(apsw.Connection(str(home.deliveries))) as db:
        db.execute("PRAGMA journal_mode = WAL; CREATE TABLE sent AS SELECT 'in the log'").fetchall()
        tool_calls(home)
        backup.make(home, file := tmp_path / "saved")
    found = contents(file)
    assert set(found) == {
        *kept,
        MANIFEST,
        "ledger.db",
        "deliveries.db",
        "secret.key",
        "signing.key",
    }
    assert b"in the log" in found["deliveries.db"]
    assert (stat.S_IMODE(file.stat().st_mode), os.listdir(tmp_path)) == (0o600, ["saved"])

    restore(other := Home(tmp_path / "new/store"), file)
    assert [(other.path / name).read_text() for name in kept] == ["# text"] * 4
    assert not any(path.stat().st_mode & 0o077 for path in (other.path, *other.path.rglob("*")))


def test_one_made_while_recording_holds_all_that_was_acknowledged(home, tmp_path):
    recording.start(home)
    fired, stop = [], threading.Event()

    def keep_firing():
        while not stop.is_set():
            fire(home, tool(len(fired)))
            fired.append(1)

    (thread := threading.Thread(target=keep_firing)).start()
    try:
        for number in range(5):
            before = len(fired)
            backup.make(home, file := tmp_path / f"{number}.zip")
            after = len(fired) + 1
            restore(other := Home(tmp_path / str(number)), file)
            assert before <= tool_calls(other) <= after
    finally:
        stop.set()
        thread.join()
    assert tool_calls(home) == len(fired)


def test_it_overwrites_only_if_told_and_only_with_a_whole_file(cli, home, file, monkeypatch):
    before = tree(file.parent)
    record(home, 4)
    assert "--yes" in cli("backup", file, status=1).stderr
    assert "inside the store" in cli("backup", home.ledger, "--yes", status=2).stderr
    cli("backup", file.parent, "--yes", status=2)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(shutil, "copyfileobj", lambda *_: 1 / 0)
        backup.make(home, file, overwrite=True)
    assert tree(file.parent) == before
    assert cli.json("backup", file, "--yes")["entries"] == 4


def test_a_damaged_store_is_copied_but_not_in_silence(cli, store, file):
    store.ledger.db.execute("DELETE FROM entries WHERE id = 1")
    assert "can't be restored" in cli("backup", file, "--yes", status=1).stderr
    assert "isn't intact" in cli("restore", file, "--yes", status=1).stderr


def test_restore_asks_first_and_keeps_the_store_that_it_replaces(cli, user, home, file):
    record(home, 4)
    before = tree(user)
    asked = cli("restore", file, status=1)
    assert "lacks 1 entry" in asked.stderr
    assert "--yes" in asked.stderr
    assert not cli.json("restore", file, "--dry-run")["applied"]
    assert tree(user) == before

    recording.start(home)
    old, port = daemon.find(home), home.port.read_text()
    done = cli.json("restore", file, "--yes")
    assert (done["needs_setup"], home.port.read_text()) == (False, port)
    assert daemon.find(home).pid != old.pid
    fire(home, tool(5))
    assert (tool_calls(home), tool_calls(Home(Path(done["aside"])))) == (4, 4)
    assert sorted(os.listdir(user)) == ["store", Path(done["aside"]).name]


def test_a_restored_store_goes_on_in_a_new_log_even_with_its_old_inode(home, file):
    def origin():
        with Store(Home(home.path)) as store:
            return store.ledger.log().origin

    first = origin()
    home.ledger.write_bytes(contents(file)["ledger.db"])
    record(home, 4)
    second = origin()
    shutil.rmtree(home.path)
    assert restore(home, file).aside is None
    record(home, 5)
    assert (len({first, second, origin()}), tool_calls(home)) == (3, 4)


def test_hooks_that_fire_during_a_restore_are_in_one_store_or_the_other(home, file):
    recording.stop(home)
    with prepared(Home(home.path), file) as restoration:
        fire(home, tool(4))
        restoration.apply()
    assert (tool_calls(home), daemon.find(home), home.stopped.exists()) == (4, None, True)


def test_a_store_that_a_hook_starts_between_the_two_moves_is_taken_in(home, file, monkeypatch):
    rename, fired = Path.rename, []

    def rename_and_fire(source, target):
        moved = rename(source, target)
        if source == home.path and not fired:
            fired.append(recording.stop(home))
            fire(home, tool(4))
        return moved

    monkeypatch.setattr(Path, "rename", rename_and_fire)
    restore(home, file)
    assert tool_calls(home) == 4


def test_later_wishes_about_privacy_stay(home, file):
    Places(home, ()).keep_out("private")
    home.erased.write_text("[]")
    home.config.write_text(wish := '[privacy]\nexclude = ["/code/private"]\n')
    restore(home, file)
    assert home.erased.exists()
    assert (Places(Home(home.path), ()).allows("private"), home.config.read_text()) == (False, wish)


def test_a_parent_that_was_named_since_the_backup_stays(home, file):
    (places := Places(home, ())).keep_out("private")
    places.tie("child", "open")
    backup.make(home, file, overwrite=True)
    places.tie("child", "private")
    restore(home, file)
    assert Places(Home(home.path), ()).allows("child") is False


def test_another_stores_backup_needs_setup_and_gets_no_credentials(home, tmp_path):
    other = Home(tmp_path / "other")
    record(other, 1)
    other.config.write_text("# destinations\n")
    backup.make(other, file := tmp_path / "other.zip")
    record(home, 1, 2)
    for name in ("credentials.json", "recorder.port"):
        (home.path / name).write_text("20000")
    outlook = restore(home, file)
    assert outlook.needs_setup
    assert "No backup holds credentials" in outlook.warnings[-1]
    assert (tool_calls(home), (home.path / "credentials.json").exists()) == (1, False)


def test_it_warns_that_erased_content_comes_back(home, file):
    with Store(home) as store, store.ledger.writing():
        store.ledger.append(bytes(16), blocks.seal([b""]), kind=EntryKind.ERASURE)
    with prepared(home, file) as restoration:
        assert "1 erasure that the backup lacks" in restoration.outlook.warnings[-1]


def test_a_store_that_cant_be_read_can_be_replaced(home, file):
    home.ledger.write_bytes(b"ruined" * 1000)
    home.config.write_text("[privacy")
    outlook = restore(home, file)
    assert "can't be read" in outlook.warnings[0]
    assert (tool_calls(home), Path(outlook.aside, "ledger.db").read_bytes()[:6]) == (3, b"ruined")


def test_it_waits_for_a_run_to_end(home, file):
    folders.create(RunHome(home.path, "abc"), recorded=True)
    with pytest.raises(ProveviError, match="provevi run"):
        restore(home, file)


def rewrite(file, changes, manifest=None, **options):
    files = {name: data for name, data in (contents(file) | changes).items() if data is not None}
    about = json.loads(files[MANIFEST]) | {"files": len(files) - 1} | (manifest or {})
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in (files | {MANIFEST: json.dumps(about)}).items():
            archive.writestr(name, data, **(options if name in changes else {}))


def assert_refused(home, file, why=None):
    before = tree(home.path.parent) | tree(file.parent)
    with pytest.raises(BadBackup, match=why):
        restore(home, file)
    assert tree(home.path.parent) | tree(file.parent) == before


@pytest.mark.parametrize(
    "name",
    [
        "../x",
        "a/../../x",
        "a//b",
        "a\\b",
        "a/",
        ".x",
        "Index.db",
        "ledger.db-wal",
        "receipts/a",
        "\x1b[2J",
        "a/" * 99 + "b",
    ],
)
def test_a_file_that_is_no_part_of_a_store_is_refused(home, file, name):
    rewrite(file, {name: b"x"})
    assert_refused(home, file, "no plain file")


def test_an_absolute_path_and_a_link_are_refused(home, file):
    link = zipfile.ZipInfo("link")
    link.external_attr = stat.S_IFLNK << 16
    for member in (str(file.with_name("planted")), link):
        backup.make(home, file, overwrite=True)
        rewrite(file, {member: b"x"})
        assert_refused(home, file, "no plain file")


@pytest.mark.parametrize(
    ("changes", "manifest", "why"),
    [
        ({}, {"format": 2, "files": []}, "format 2.*Upgrade"),
        ({}, {"files": 10**12}, "added to it, or taken out"),
        ({}, {"made_at": "soon"}, "damaged"),
        ({"ledger.db": None}, {}, "lacks ledger.db"),
        ({"ledger.db": b""}, {}, "not a ledger"),
        ({"ledger.db": b"text" * 1000}, {}, "not a database"),
        ({"secret.key": b"short"}, {}, "key in it is damaged"),
        ({"signing.key": bytes(32)}, {}, "signing key"),
        ({"a": b"", "a/b": b""}, {}, "one place"),
        ({"spool": b""}, {}, "one place"),
        ({"config.toml/a": b""}, {}, "is a folder"),
    ],
)
def test_a_malformed_backup_is_refused(home, file, changes, manifest, why):
    rewrite(file, changes, manifest)
    assert_refused(home, file, why)


@pytest.mark.parametrize(
    ("edit", "why"),
    [
        ("UPDATE blocks SET data = x'00'", "isn't intact"),
        ("PRAGMA user_version = 99", "store format 99"),
        ("CREATE TRIGGER t AFTER INSERT ON entries BEGIN DELETE FROM blocks; END", "triggers"),
        ("CREATE VIEW v AS SELECT 1", "views"),
        ("ALTER TABLE logs ADD COLUMN c AS (zeroblob(1e9))", "computed"),
    ],
)
def test_an_edited_ledger_is_refused(home, file, edit, why):
    (ledger := file.with_name("ledger")).write_bytes(contents(file)["ledger.db"])
    with closing(apsw.Connection(str(ledger))) as db:
        db.execute(edit)
    rewrite(file, {"ledger.db": ledger.read_bytes()})
    assert_refused(home, file, why)


def test_a_bomb_is_refused_unopened(home, file, monkeypatch):
    monkeypatch.setattr(zipping.Archive, "unpack", None)
    rewrite(file, {"zeros": bytes(1 << 24)}, compress_type=zipfile.ZIP_DEFLATED)
    assert_refused(home, file, "no plain file")
    rewrite(file, {"zeros": b""})
    with zipfile.ZipFile(file, "a") as archive:
        archive.getinfo("zeros").file_size = archive.getinfo("zeros").compress_size = 1 << 50
        archive.comment = b"Has the list written again."
    assert_refused(home, file, "more than its own size")


def test_an_endless_list_of_files_is_refused_unread(home, file, monkeypatch):
    monkeypatch.setattr(zipping, "BACKUP_LIST_BYTES", 10_000)
    rewrite(file, {f"places/{number}": b"" for number in range(1000)})
    assert_refused(home, file, "too many files")


def test_any_cut_or_changed_byte_is_refused_or_does_no_harm(home, file):
    whole, files, chance = file.read_bytes(), contents(file), random.Random(7)
    for size in (0, 10, len(whole) // 2, len(whole) - 1):
        file.write_bytes(whole[:size])
        assert_refused(home, file, "cut short")
    for _ in range(300):
        edited = bytearray(whole)
        edited[chance.randrange(-450, 250)] ^= 1 << chance.randrange(8)
        file.write_bytes(edited)
        try:
            with prepared(home, file):
                assert contents(file) == files
        except BadBackup:
            pass
