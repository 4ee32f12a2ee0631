import random
from datetime import timedelta

import pytest

from provevi.api import membership, objectives, searching
from provevi.api.verifying import verifying
from provevi.capture import markers
from provevi.errors import ProveviError
from provevi.hub.mirror import checking, mirror
from provevi.model import signs
from provevi.model.search import Query
from provevi.model.sync import Choice, may_travel
from provevi.sync import joining, outbox, sender
from provevi.sync.presence import Pulse
from provevi.sync.sharing import Sharing
from tests import feed
from tests.codex_scene import improvised
from tests.rollouts import Rollout
from tests.sync.rig import listed, share, sync, usage
from tests.transcripts import START, Transcript, hook, otlp_logs

KEY = "ghp_" + "aB3dE5fG7hJ9kL1mN2pQ4rS6tU8vW0xY1z2A"
DAY_MS = 86_400_000
START_MS = int(START.timestamp() * 1000)


@pytest.fixture
def two(store, tmp_path):
    work = Transcript("work", "/code/app/api").turn("Quokka prompt")
    feed.files(store, tmp_path, work, Transcript("own", "/code/app2").turn("Zanzibar prompt"))
    return work


def test_only_the_chosen_projects_bodies_go_and_every_header(store, hub, two):
    report = sync(store, hub, ["/code/app"])
    assert (report.entries, report.bodies) == (store.ledger.end(), len(two.lines))
    assert hub.ask(usage) == {"work": usage(store)["work"]}
    assert hub.ask(lambda found: searching.search(found, Query("Quokka")).hits)
    assert not hub.holds("Zanzibar")
    assert not hub.holds("/code/app2")
    assert joining.sync(store).bytes == 0
    hub.check()


def test_widening_sends_the_earlier_bodies(store, hub, two):
    assert sync(store, hub, [], feed.now_ms()).bodies == 0
    assert sync(store, hub, None, feed.now_ms()).bodies == 0
    sync(store, hub)
    assert hub.ask(usage) == usage(store)
    hub.check()


def test_a_session_that_began_earlier_stays_home_and_so_does_its_fork(store, hub, tmp_path):
    old = Transcript("old").turn("Zanzibar")
    old.clock += timedelta(days=2)
    new = Transcript("new", start=old.clock).turn()
    feed.files(store, tmp_path, old.fork("fork").turn(), old.turn(), new)
    sync(store, hub, None, START_MS + DAY_MS)
    assert (hub.sessions(), hub.holds("Zanzibar")) == (["new"], False)


@pytest.fixture
def live(store, hub):
    """One step of a recorder that shares /code/app from a day after `START`."""
    share(store, hub, ["/code/app"], START_MS + DAY_MS)
    with joining.Link(joined := membership.load(store.home)) as link:
        yield sender.Sender(store, joined, link).step


@pytest.mark.parametrize("source", ["resume", "fork"])
@pytest.mark.parametrize("days", [0, 2])
def test_what_goes_on_from_earlier_work_waits_for_its_file(
    store, hub, live, tmp_path, source, days
):
    feed.hook(store, hook("SessionStart", source=source), feed.now_ms())
    request = {"messages": [{"role": "user", "content": "Zanzibar"}]}
    feed.bodies(store, "s1", "req_1", {"id": "msg_1", "content": []}, request)
    store.refresh()
    live()
    assert not hub.holds("Zanzibar")
    assert Pulse(store).take(Sharing(store.home, Choice(None, 1))).sessions == []
    feed.files(store, tmp_path, Transcript(start=START + timedelta(days)).turn())
    live()
    assert hub.holds("Zanzibar") == bool(days)


@pytest.mark.parametrize("copies", [True, False])
@pytest.mark.parametrize(
    ("days", "folder", "is_shared"),
    [(0, "/code/app", False), (2, "/code/own", False), (2, "/code/app", True)],
)
def test_a_fork_waits_for_its_parent_and_goes_by_it(
    store, hub, live, tmp_path, copies, days, folder, is_shared
):
    parent = Rollout(1, START + timedelta(days), cwd=folder).begin(1)
    fork = Rollout(2, START + timedelta(3), forked_from_id=parent.id)
    feed.files(store, tmp_path, (fork.repeat(parent) if copies else fork).begin(2, "Zanzibar"))
    live()
    assert not hub.holds("Zanzibar")
    feed.files(store, tmp_path, parent)
    live()
    assert hub.holds("Zanzibar") == is_shared


def test_all_of_a_session_goes_once_it_turns_out_to_be_shared(store, hub, live, tmp_path):
    feed.hook(store, hook("UserPromptSubmit", cwd="/tmp", prompt="Zanzibar"), feed.now_ms())
    live()
    feed.files(store, tmp_path, Transcript(start=START + timedelta(2)).turn())
    live()
    assert hub.holds("Zanzibar")


def test_the_hubs_check_tells_of_a_withheld_body(store, hub, two, monkeypatch):
    markers.write(store.ledger, signs.Lost(1, "It never travels."))
    markers.write(store.ledger, signs.Stopped(2))
    monkeypatch.setattr(outbox, "may_travel", lambda r: may_travel(r) and b"Quokka" not in r.data)
    sync(store, hub, ["/code/app"])
    assert "What 1 record of machine 1" in " ".join(checking.gaps(hub.check()))


def test_a_source_waits_until_its_project_is_known(store, hub):
    share(store, hub, ["/code/app"])
    joined = membership.load(store.home)
    with joining.Link(joined) as link:
        live = sender.Sender(store, joined, link)
        for session in ("work", "own"):
            event = {"event.name": "user_prompt", "prompt": f"{session}ish", "prompt.id": session}
            feed.otlp(store, otlp_logs(event, session=session))
        assert not live.step()
        assert (live.report.entries, live.report.bodies) == (2, 0)
        feed.hook(store, hook("SessionStart", "work"), feed.now_ms())
        feed.hook(store, hook("SessionStart", "own", "/code/own"), feed.now_ms())
        assert not live.step()
    assert (hub.holds("workish"), hub.holds("ownish")) == (True, False)


@pytest.mark.parametrize("seed", range(4))
def test_every_route_and_subagent_arrives(store, hub, tmp_path, seed):
    improvised(random.Random(seed)).feed(store, tmp_path)
    sync(store, hub, {each.project for each in store.sessions().sessions})
    assert hub.ask(usage) == usage(store)
    assert hub.ask(feed.records) and len(hub.ask(feed.records)) == len(feed.records(store))


def test_of_no_session_only_markers_without_content_go(store, hub):
    feed.hook(store, b'{"note": "Zanzibar"}', feed.now_ms(), agent="")
    markers.write(store.ledger, signs.Lost(1, "Zanzibar"))
    markers.write(store.ledger, signs.Started(2, None))
    assert sync(store, hub, None, feed.now_ms() + 1).bodies == 0
    since_ms = feed.now_ms()
    markers.write(store.ledger, signs.Stopped(3))
    sync(store, hub, [], since_ms)
    sync(store, hub)
    assert hub.ask(lambda found: found.ledger.end()) == 2
    assert (hub.holds("started"), hub.holds("Zanzibar")) == (True, False)
    hub.check()


def test_objectives_go_though_no_project_does(store, hub):
    objectives.open(store, "ship-it", "Quokka")
    objectives.close(store, "ship-it", "done")
    assert sync(store, hub, []).bodies == 2
    assert hub.ask(objectives.listing) == objectives.listing(store)


def test_secrets_stay_home_though_the_store_keeps_them(store, hub, tmp_path):
    store.home.config.write_text("[privacy]\nredact = false\n")
    feed.files(store, tmp_path, Transcript().turn(f"Use {KEY} now"))
    assert KEY.encode() in feed.everything_stored(store.home)
    store.home.config.unlink()
    sync(store, hub)
    assert (hub.ask(usage), hub.holds(KEY)) == (usage(store), False)
    assert "What 1 entry of machine 1" in " ".join(checking.gaps(hub.check()))


def test_a_folder_that_is_excluded_later_isnt_shared(store, hub, two):
    store.home.config.write_text('[privacy]\nexclude = ["/code/app2"]\n')
    sync(store, hub)
    assert hub.sessions() == ["work"]


def test_under_a_broken_config_only_headers_go(store, hub, two):
    store.home.config.write_text("[privacy\n")
    report = sync(store, hub)
    assert (report.entries, report.bodies) == (store.ledger.end(), 0)
    assert "config.toml" in membership.status(store).error
    store.home.config.unlink()
    assert not joining.sync(store).notes
    assert (hub.sessions(), membership.status(store).error) == (listed(store), None)


@pytest.mark.parametrize("change", [("projects", "project"), ('"since_ms": 0', '"since_ms": null')])
def test_a_damaged_membership_sends_nothing(store, hub, two, change):
    share(store, hub, ["/code/app"])
    store.home.membership.write_text(store.home.membership.read_text().replace(*change))
    with pytest.raises(ProveviError, match="Nothing is sent"):
        joining.sync(store)
    assert hub.ask(mirror.machines) == []


def test_a_heartbeat_names_only_shared_sessions(store):
    for session, folder in (("work", "/code/app"), ("own", "/code/own")):
        feed.hook(store, hook("UserPromptSubmit", session, folder, prompt="Go"), feed.now_ms())
    pulse, choice = Pulse(store), Choice(("/code/app",), 0)
    for _ in range(2):
        named = pulse.take(Sharing(store.home, choice)).sessions
        assert [(each.id, each.state) for each in named] == [("work", "working")]
        assert (named[0].title, named[0].project) == (None, None)
    assert pulse.take(None).sessions == []


def test_the_cosignature_is_an_anchor(store, hub, two):
    sync(store, hub, [])
    (anchor,) = verifying.verify(store).anchors
    assert (anchor.kind, anchor.by) == ("witnessed", f"the hub {hub.url}")
    assert anchor.entries == store.ledger.end()
    store.home.hubs.write_text(store.home.hubs.read_text().replace("\\n10\\n", "\\n9\\n"))
    assert verifying.verify(store).verdict == "altered"
