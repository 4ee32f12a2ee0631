"""Codex reports a process's start only from inside its first turn."""

import json
import os
import subprocess
from datetime import UTC, datetime

import pytest

from provevi.api import importing
from tests import feed
from tests.codex_scene import Scene


@pytest.fixture
def scene():
    return Scene(start=datetime.now(UTC))


@pytest.fixture
def tell(scene, store, tmp_path, later):
    """Record the file and the waiting hooks, or some of those, and let the grace pass."""

    def record(pid=None, hooks=None):
        for _ in scene.hooks[:hooks]:
            feed.hook(store, *scene.hooks.pop(0), pid or os.getpid(), "codex")
        importing.import_files(store, [scene.rollouts[0].write(tmp_path)])
        later(3)

    return record


def dead_pid():
    with subprocess.Popen(["true"]) as process:
        return process.pid


def turns(store):
    return [each.status for each in store.show("last").activities if each.kind == "turn"]


def sent(to):
    to.look()
    found = (span for span in to.sink.spans if span["name"].startswith("invoke_agent"))
    return [span["attributes"]["provevi.status"] for span in found]


@pytest.mark.parametrize("before", [None, "ok", "killed", "killed without hooks"])
def test_a_first_turn_is_sent_when_it_ends(before, scene, tell, backend, store):
    to, earlier = backend(), []
    if before:
        scene.main.begin().prompt().respond()
        if before == "ok":
            scene.main.end().hook("SessionEnd", turn_id=None)
        elif before == "killed without hooks":
            scene.hooks.clear()
        tell(dead_pid())
        scene.main.resume()
        earlier = ["ok" if before == "ok" else "unfinished"]

    scene.main.begin()
    assert json.loads(scene.hooks[0][0])["hook_event_name"] == "SessionStart"
    tell(hooks=0)
    assert (turns(store)[-1], sent(to)[len(earlier) :]) == ("running", [])
    tell()
    assert (turns(store), sent(to)) == ([*earlier, "running"], earlier)
    scene.main.prompt().request()
    tell()
    assert (turns(store), sent(to)) == ([*earlier, "running"], earlier)
    assert store.live_sessions()[0].state == "working"

    scene.main.respond().end()
    tell()
    assert sent(to) == [*earlier, "ok"]
    to.assert_whole()


@pytest.mark.parametrize("hooked", [True, False])
def test_a_killed_turn_stays_dead_if_the_next_is_in_no_file_yet(hooked, scene, tell, store):
    scene.main.begin().prompt().request()
    scene.hooks = scene.hooks if hooked else []
    tell(dead_pid())
    scene.main.hook("SessionStart", source="resume", turn_id=None)
    tell()
    assert (turns(store), store.live_sessions()[0].state) == (["unfinished"], "idle")


def test_a_process_that_dies_before_its_first_hook_is_given_up(scene, tell, store, later):
    scene.main.begin().prompt().respond().end()
    tell(dead_pid())
    scene.main.resume().begin()
    tell(hooks=0)
    later(70)
    assert turns(store) == ["ok", "unfinished"]
