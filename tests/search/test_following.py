import json
import os
import random
import signal
from datetime import UTC, datetime, timedelta

import pytest

from provevi.api import following, following_files
from provevi.errors import NotFound
from provevi.index import nodes, selection
from provevi.index.following import Tail
from provevi.model.views import Filters
from tests import feed
from tests.codex_scene import improvised
from tests.transcripts import Transcript, tool_use


class StepsDone(Exception):
    pass


@pytest.fixture
def transcript():
    return Transcript(start=datetime.now(UTC) - timedelta(seconds=20))


@pytest.fixture
def watch(store, monkeypatch):
    """Follow, with one step in place of each pause. Return what came before and after each."""

    def run(*steps):
        rounds, remaining = [[]], list(steps)

        def pause(seconds):
            if not remaining:
                raise StepsDone
            rounds.append([])
            remaining.pop(0)()

        monkeypatch.setattr(following, "sleep", pause)
        monkeypatch.setattr(following_files, "SEARCH_SECONDS", 0)
        monkeypatch.setattr(following_files, "SEARCH_PAUSE", 0)
        try:
            for each in following.follow(store, "s1"):
                rounds[-1].append(f"{each.kind} {each.status}")
        except StepsDone:
            return rounds
        return [*rounds, "ended"]

    return run


def hook(store, event):
    payload = {"session_id": "s1", "hook_event_name": event, "cwd": "/code/app"}
    feed.hook(store, json.dumps(payload).encode(), feed.now_ms(), os.getpid())


def test_each_activity_comes_as_it_starts_and_ends(store, tmp_path, transcript, watch):
    transcript.prompt("Go")
    feed.files(store, tmp_path, transcript)

    def call():
        transcript.reply(tool_use("t1"))
        transcript.write(tmp_path)

    def finish():
        transcript.result("t1", "no", error=True)
        transcript.reply("Done.")
        transcript.write(tmp_path)

    assert watch(call, lambda: None, finish) == [
        ["turn running"],
        ["model_call ok", "tool_call running"],
        [],
        ["tool_call error", "model_call ok", "turn ok"],
    ]


def test_the_file_of_a_session_that_only_hooks_told_of_is_found_and_no_other(
    store, user, transcript, watch
):
    hook(store, "SessionStart")
    folder = user / ".claude" / "projects" / "-code-app"
    folder.mkdir(parents=True)
    transcript.clock = datetime.now(UTC)

    def write():
        for each in (transcript, Transcript("other")):
            path = each.turn().write(folder)
            os.utime(path, (ahead := feed.now_ms() / 1000 + 1, ahead))

    assert "tool_call ok" in watch(write)[1]
    assert [each.id for each in store.sessions().sessions] == ["s1"]


def test_it_ends_with_the_session_and_leaves_nothing_running(store, tmp_path, transcript, watch):
    feed.hook(
        store,
        json.dumps({"session_id": "s1", "hook_event_name": "SessionStart"}).encode(),
        feed.now_ms() - 30_000,
        os.getpid(),
    )
    hook(store, "Notification")
    transcript.prompt("Go")
    transcript.reply(tool_use("t1"))
    feed.files(store, tmp_path, transcript)
    first, _, last, end = watch(lambda: hook(store, "SessionEnd"), lambda: None)
    assert "tool_call running" in first
    assert "tool_call unfinished" in last
    assert end == "ended"


def test_a_session_that_is_over_is_given_once(store, tmp_path, watch):
    transcript = Transcript().turn()
    feed.files(store, tmp_path, transcript)
    os.utime(transcript.write(tmp_path), (0, 0))
    assert watch() == [["turn ok", "model_call ok", "tool_call ok", "model_call ok"], "ended"]


def test_an_update_loads_only_the_latest_turns(store, tmp_path, watch, monkeypatch):
    transcript, loaded, load = Transcript(), [], nodes.load
    for _ in range(50):
        transcript.turn()
    feed.files(store, tmp_path, transcript)
    monkeypatch.setattr(nodes, "load", lambda *a, **k: loaded.append(load(*a, **k)) or loaded[-1])
    rounds = watch(lambda: None, lambda: transcript.turn().write(tmp_path))
    assert list(map(len, rounds)) == [200, 0, 4]
    assert len(loaded) == 2
    assert len(loaded[1]) <= 8


@pytest.mark.parametrize("seed", [*range(6), 15, 20])
def test_the_last_lines_give_the_session_however_its_routes_interleave(store, tmp_path, seed):
    chance, tail, held = random.Random(seed), Tail(store.index, store.prices()), {}
    scene = improvised(chance)
    for _ in scene.interleave(store, tmp_path, chance, 6):
        for row in selection.rows_where(store.index.db, "visible AND name = ?", scene.main.id):
            for each in tail.news(row, None):
                held.pop(each.details.get("replaces"), None)
                held[each.id] = each

    def told(activities):
        return {each.id: (each.kind, each.status, each.parent, each.depth) for each in activities}

    assert told(held.values()) == told(store.show(scene.main.id).activities)


def test_an_unknown_session_is_refused_at_once(store):
    with pytest.raises(NotFound):
        following.follow(store, "nope")


def test_the_command_prints_a_line_for_each_until_it_is_interrupted(cli, store, user, transcript):
    feed.files(store, user, transcript.turn())
    with cli.start("show", "--follow", "--json") as process:
        try:
            transcript.turn("Next").write(user)
            lines = [json.loads(process.stdout.readline()) for _ in range(8)]
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read()) == (0, b"")
    assert [each["id"] for each in lines] == [each.id for each in store.show("s1").activities]


def test_a_long_turn_is_loaded_whole_only_for_its_sums(store, tmp_path, transcript, monkeypatch):
    def step(number):
        transcript.reply(tool_use(f"t{number}"))
        transcript.result(f"t{number}", "ok")

    transcript.prompt("Go")
    for number in range(30):
        step(number)
    feed.files(store, tmp_path, transcript)
    (row,) = store.select(Filters(session="s1")).sessions.values()
    tail, load, sizes = Tail(store.index, store.prices()), nodes.load, []
    tail.news(row, 1)

    def counting(*arguments, **options):
        sizes.append(len(loaded := load(*arguments, **options)))
        return loaded

    def news():
        feed.files(store, tmp_path, transcript)
        store.refresh()
        return tail.news(row, 1)

    monkeypatch.setattr(nodes, "load", counting)
    step(30)
    assert [(each.kind, each.depth) for each in news()] == [("model_call", 1), ("tool_call", 1)]
    assert max(sizes) < 10
    transcript.reply("Done.")
    assert news()[-1].tokens == store.show("s1").session.tokens
