import ctypes
import errno
import shutil
import sys

import psutil
import pytest

from provevi.recorder import watcher as watching
from provevi.recorder.watcher import Watcher
from tests.processes import eventually


@pytest.fixture
def folder(tmp_path):
    return tmp_path.resolve() / "sessions"


@pytest.fixture
def told():
    return []


@pytest.fixture
def watcher(folder, told):
    yield (made := Watcher([folder], told.extend))
    made.close()


def assert_told_of(file, watcher, told):
    def is_told():
        watcher.look()
        file.write_text("more")
        return str(file) in told

    told.clear()
    eventually(is_told)


def test_a_folder_is_watched_once_it_appears_and_after_it_is_replaced(folder, watcher, told):
    watcher.look()
    for _ in range(2):
        (folder / "project").mkdir(parents=True)
        assert_told_of(folder / "project/s1.jsonl", watcher, told)
        assert str(folder) in told
        shutil.rmtree(folder)


def test_a_link_is_followed_but_not_to_a_folder_above(folder, watcher, told):
    folder.mkdir()
    (elsewhere := folder.with_name("elsewhere")).mkdir()
    for name in ("up", "up again"):
        (folder / name).symlink_to(folder.parent)
    watcher.look()
    (folder / "project").symlink_to(elsewhere)
    assert_told_of(elsewhere / "s1.jsonl", watcher, told)
    (beside := folder.with_name("beside.jsonl")).write_text("other")
    assert_told_of(folder / "s2.jsonl", watcher, told)
    assert str(beside) not in told


def test_reading_a_file_is_no_change(folder, watcher, told):
    folder.mkdir()
    (read := folder / "s1.jsonl").write_text("old")
    watcher.look()
    told.clear()
    read.read_text()
    (folder / "s2.jsonl").touch()
    eventually(lambda: told)
    assert str(read) not in told


def test_without_file_events_the_folders_are_polled(folder, watcher, told, monkeypatch):
    def refuse(*_, **__):
        raise OSError("inotify instance limit reached")

    folder.mkdir()
    monkeypatch.setattr(watching.Observer, "schedule", refuse)
    monkeypatch.setattr(watching, "UNWATCHED_SECONDS", -1)
    for _ in range(3):
        watcher.look()
    assert told == [str(folder)] * 3


@pytest.mark.skipif(sys.platform != "linux", reason="only inotify has a watch for each folder")
def test_past_the_limit_on_watches_a_new_folder_is_polled_and_retries_leak_nothing(
    folder, watcher, told, monkeypatch
):
    def refuse(*_):
        ctypes.set_errno(errno.ENOSPC)
        return -1

    def is_polled():
        watcher.look()
        return told.count(str(folder)) > 2

    folder.mkdir()
    monkeypatch.setattr(watching, "RETRY_SECONDS", -1)
    watcher.look()
    monkeypatch.setattr("watchdog.observers.inotify_c.inotify_add_watch", refuse)
    (folder / "project").mkdir()
    eventually(is_polled)

    descriptors = psutil.Process().num_fds()
    for _ in range(20):
        watcher.look()
    assert psutil.Process().num_fds() <= descriptors


def test_files_that_arrive_with_their_folder_are_told_of(folder, watcher, told):
    folder.mkdir()
    watcher.look()
    (made := folder.with_name("made") / "subagents").mkdir(parents=True)
    (made / "a1.jsonl").write_text("old")
    made.parent.rename(moved := folder / "project")
    eventually(lambda: str(moved) in told)
    assert_told_of(moved / "subagents/a1.jsonl", watcher, told)
