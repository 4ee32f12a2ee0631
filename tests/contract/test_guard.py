"""What a fault in another package's adapter costs, in this process."""

import pytest

from provevi.agents import faults, registry
from provevi.agents.adapter import HookContext, SessionFile
from provevi.agents.guard import Guarded
from provevi.api import importing
from provevi.api.doctor import doctor
from tests import feed
from tests.contract.pico import FILES, Pico, PicoReader
from tests.streams.build import exclude
from tests.transcripts import Transcript


def fail(*arguments):
    raise KeyError("a private text")


class Failing(PicoReader):
    read = fail


class Exiting(PicoReader):
    def read(self, record):
        raise SystemExit(1)


@pytest.fixture
def add(monkeypatch, tmp_path):
    (tmp_path / "p1.pico").write_text(FILES["s1.pico"])
    Transcript().turn().write(tmp_path)

    def add(**members):
        guarded = Guarded(type("Pico", (Pico,), members)())
        monkeypatch.setitem(registry.ADAPTERS, "pico", guarded)

    return add


def agents(store):
    return sorted(session.agent for session in store.sessions().sessions)


@pytest.mark.parametrize("reader", [fail, lambda *_: Failing, lambda *_: Exiting, lambda *_: None])
def test_what_a_reader_fails_on_is_read_once_it_is_mended(add, store, tmp_path, reader):
    add(reader=reader)
    assert importing.import_files(store, [tmp_path]).unreadable == 3
    assert agents(store) == ["claude-code"]
    assert len(faults.noted(store.home.path, "pico")) == 1
    doctor.dismiss_losses(store.home)
    add()
    importing.reindex(store)
    assert agents(store) == ["claude-code", "pico"]
    assert not faults.noted(store.home.path, "pico")


@pytest.mark.parametrize(
    "members",
    [
        {"identify": fail},
        {"identify": lambda *_: "session"},
        {"identify": lambda *_: SessionFile("session", "p1", 1)},
        {"identify": lambda *_: SessionFile("session", "p1", "p1", frames=fail)},
        {"may_own": fail},
        {"working_folders": fail},
        {"working_folders": lambda *_: None},
    ],
)
def test_a_file_that_cannot_be_placed_waits(add, store, tmp_path, members):
    exclude(store.home, "/code/secret")
    add(**members)
    importing.import_files(store, [tmp_path])
    assert {record.origin.agent for record in feed.records(store)} == {"claude-code"}
    add()
    importing.import_files(store, [tmp_path])
    assert agents(store) == ["claude-code", "pico"]


@pytest.mark.parametrize("context", [fail, lambda *_: None, lambda *_: HookContext(5)])
def test_a_hook_that_cannot_be_placed_is_kept(add, store, context):
    add(hook_context=context)
    feed.hook(store, b'{"a": 1}', 10**12, agent="pico")
    assert [(r.origin.agent, r.data) for r in feed.records(store)] == [
        ("unattributed", b'{"a": 1}')
    ]
