import asyncio
import os
import socket
import threading
from contextlib import ExitStack, closing
from datetime import UTC, datetime

import psutil
import pytest

from provevi import clock, limits
from provevi.api.membership import Choice, Membership
from provevi.api.store import Store
from provevi.errors import ProveviError
from provevi.home import Home
from provevi.hub import presence, verifying
from provevi.hub.crew import Crew
from provevi.hub.hub import Hub
from provevi.hub.stores import Pool
from provevi.model.presence import Heartbeat
from provevi.model.sync import BATCH_BYTES
from provevi.model.views import LiveSession
from provevi.sync import joining
from provevi.web.hub import limiting
from provevi.web.hub.limiting import Rates
from tests import feed
from tests.hub.rig import eventually, serving, turn
from tests.transcripts import Transcript, hook, usage
from tests.web.test_receiver import start_upload

KEY = "AKIA" + "Q3ZJ7RW2M5XK4TNB"


def sync(team, name, store):
    token = team.issued[name].token
    joining.join(store.home, Membership(url=team.url, token=token, choice=Choice(None, 0)))
    joining.sync(store)


def hits(team, name, words):
    return len(team.get(name, f"/members/{name}/api/search", params={"q": words}).json()["hits"])


def test_telemetry_is_redacted_kept_and_searchable_at_once(team):
    config = '[privacy]\npatterns = ["plum-[0-9]+"]\nexclude = ["/code/private"]\n'
    team.hub.settings.set(config.encode())

    team.work("dev1", f"Deploy with {KEY} and plum-1234.")

    assert hits(team, "dev1", "deploy") == 1
    with team.hub.store(team.member("dev1")) as store:
        stored = b"".join(record.data for record in feed.records(store))
        assert store.ledger.is_signed()
    assert b"Deploy" in stored and KEY.encode() not in stored and b"plum-1234" not in stored
    assert [each.split()[0] for each in team.hub.settings.warnings()] == ["`privacy.exclude`"]


def test_a_request_that_is_sent_again_counts_once(team):
    for _ in range(2):
        team.work("dev1", "Mend the parser.")

    assert team.sessions("dev1")["s1"]["tokens"]["output"] == 7


def test_reused_ids_neither_write_into_nor_hide_anothers_record(team, store, tmp_path):
    team.work("dev2", "First with these ids.", output=1000)
    team.work("dev1", "Mend the parser.")
    before = team.get("dev1", "/members/dev1/api/sessions/s1?content=1").json()
    copy = Transcript()
    copy.prompt("Planted by another.")
    copy.reply("Done.", used=usage(output=500))
    feed.files(store, tmp_path / "projects", copy)

    sync(team, "dev2", store)
    assert hits(team, "dev2", "planted") == 1
    team.send("root", "/api/admin/members/dev2/erase", {"session": "s1", "reason": "A test"})

    assert team.get("dev1", "/members/dev1/api/sessions/s1?content=1").json() == before
    assert before["session"]["tokens"]["output"] == 7
    assert (hits(team, "dev1", "parser"), hits(team, "dev1", "planted")) == (1, 0)
    assert not team.sessions("dev2") and verifying.verify(team.hub).ok


@pytest.mark.parametrize(
    ("path", "kind", "status"),
    [
        ("/sync/entries", "application/json", 400),
        ("/sync/presence", "application/json", 400),
        ("/v1/logs", "application/json", 400),
        ("/v1/logs", "text/plain", 415),
    ],
)
def test_a_malformed_body_is_refused(team, path, kind, status):
    headers = team.bearer("dev1") | {"Content-Type": kind}

    assert team.http.post(path, headers=headers, content=b"\xff{").status_code == status


@pytest.mark.parametrize(
    ("path", "most"),
    [("/v1/logs", limits.OTLP_BYTES), ("/sync/entries", BATCH_BYTES), ("/sign-in", 65_536)],
)
def test_a_large_body_is_refused_before_it_is_sent(team, path, most):
    with socket.create_connection(("127.0.0.1", team.port), timeout=10) as connection:
        connection.sendall(
            f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1:{team.port}\r\nContent-Length: {most + 1}\r\n"
            f"Authorization: Bearer {team.issued['dev1'].token}\r\n\r\n".encode()
        )
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_chunked_body_has_the_same_limit(team):
    body = iter([b" " * limits.MIB, b"{}"])

    response = team.http.post("/sync/presence", headers=team.bearer("dev1"), content=body)

    assert response.status_code == 413


@pytest.mark.parametrize("rates", [Rates(requests=0.001), Rates(megabytes=0.000_001)])
def test_a_rate_holds_up_only_that_members_ingest(hub, rates):
    with serving(hub, rates=rates) as team:
        team.work("dev1", "Mend the parser.")

        response = team.send("dev1", "/v1/logs", {})

        assert (response.status_code, int(response.headers["retry-after"]) > 0) == (429, True)
        team.work("dev2", "Deploy the site.")
        assert [*team.sessions("dev1")] == ["s1"]


def test_room_is_given_back_after_each_request(team, monkeypatch):
    monkeypatch.setattr(limits, "MEMBER_HELD_BYTES", 100)
    monkeypatch.setattr(limits, "MEMBER_OPEN_REQUESTS", 1)
    bodies = [{"a": "x" * 60}, {"a": "x" * 200}, [], {"a": "x" * 60}]

    assert [team.send("dev1", "/v1/logs", each).status_code for each in bodies] == [
        200,
        429,
        400,
        200,
    ]


def test_a_full_hub_still_takes_small_bodies(team, monkeypatch):
    monkeypatch.setattr(limits, "HUB_HELD_BYTES", 0)
    bodies = [{"a": "x" * limits.MEMBER_ASSURED_BYTES}, {"a": "x" * 1000}]

    large, small = (team.send("dev1", "/v1/logs", each) for each in bodies)

    assert (large.status_code, "retry-after" in large.headers) == (503, True)
    assert small.status_code == 200


def test_an_upload_that_stalls_is_asked_for_again(team, monkeypatch):
    monkeypatch.setattr(limits, "HUB_UPLOAD_SECONDS", 0.05)
    with start_upload(team.port, team.issued["dev1"].token) as connection:
        assert connection.recv(12) == b"HTTP/1.1 503"


def test_a_member_has_only_so_many_machines(team, store, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MEMBER_MACHINES", 1)
    feed.files(store, tmp_path / "first", Transcript("s1").turn())
    sync(team, "dev1", store)

    with Store(Home(tmp_path / "another")) as another:
        feed.files(another, tmp_path / "second", Transcript("s2").turn())
        with pytest.raises(ProveviError, match="at most 1 machines"):
            sync(team, "dev1", another)
        sync(team, "dev2", another)

    assert ([*team.sessions("dev1")], [*team.sessions("dev2")]) == (["s1"], ["s2"])


def test_a_members_streams_are_bounded_and_hold_up_none_of_their_pages(team, monkeypatch):
    monkeypatch.setattr(limits, "MEMBER_OPEN_REQUESTS", limiting.AT_ONCE["pages"] + 2)
    with ExitStack() as streams:
        statuses = [
            streams.enter_context(
                team.http.stream("GET", "/members/dev1/events", headers=team.bearer("dev1"))
            ).status_code
            for _ in range(limits.MEMBER_OPEN_REQUESTS + 1)
        ]

        assert statuses == [200] * limits.MEMBER_OPEN_REQUESTS + [429]
        assert team.get("dev2", "/members/dev2/").status_code == 200
    assert eventually(lambda: team.get("dev1", "/members/dev1/").status_code == 200)


def test_members_take_turns_and_a_full_queue_says_so(hub):
    dev1, dev2 = (hub.members.add(name).member for name in ("dev1", "dev2"))
    order, go = [], threading.Event()

    def work(hub, member, store):
        go.wait(10)
        order.append(member.name)

    async def burst(crew, members, meanwhile):
        jobs = asyncio.gather(*(crew.run(work, each) for each in members), return_exceptions=True)
        await asyncio.sleep(meanwhile)
        go.set()
        return await jobs

    with closing(Crew(hub, 0, lambda *_: None)) as crew:
        asyncio.run(burst(crew, [dev1, dev1, dev1, dev2], 0))
    assert order == ["dev1", "dev2", "dev1", "dev1"]
    go.clear()
    with closing(Crew(hub, 0, lambda *_: None, queue_seconds=0.01)) as crew:
        first, second = asyncio.run(burst(crew, [dev1, dev2], 0.1))
    assert first is None and isinstance(second, ProveviError)


def test_a_dead_worker_is_replaced_and_a_stuck_one_stalls_no_page(hub):
    before = set(psutil.Process().children())
    with serving(hub, workers=1) as team:
        (worker,) = set(psutil.Process().children()) - before
        team.work("dev1", "Mend the parser.")
        assert worker.nice() > psutil.Process().nice()
        worker.suspend()
        answers, logs = (
            [],
            turn("Lost?", session="s2"),
        )
        sender = threading.Thread(
            target=lambda: answers.append(team.send("dev1", "/v1/logs", logs))
        )
        sender.start()

        assert team.http.get("/members/dev1/", headers=team.cookie("lead")).status_code == 200
        assert not answers
        worker.kill()
        sender.join()

        assert team.send("dev1", "/v1/logs", logs).status_code == 200
        assert team.sessions("dev1")["s2"]["prompts"] == 1
    assert set(psutil.Process().children()) <= before


def test_liveness_comes_from_heartbeats_and_not_from_the_hubs_processes(hub):
    dev1 = hub.members.add("dev1").member
    live = LiveSession("s1", "claude-code", "blocked", None, None, datetime.now(UTC))
    with hub.store(dev1) as store:
        feed.hook(store, hook("UserPromptSubmit", prompt="Mend it."), clock.now_ms(), os.getpid())
        with Store(store.home) as local:
            assert local.show("s1").state == "working"
        assert store.show("s1").state is None

        presence.beat(hub, dev1, Heartbeat("laptop", [live]))

        assert store.show("s1").state == "blocked"


def test_a_page_leaves_out_only_a_batch_that_is_under_way(hub, monkeypatch):
    dev1 = hub.members.add("dev1").member
    with hub.store(dev1) as store, Hub(hub.folder, waits=False, cluster=hub.cluster) as serving_hub:
        for session in ("s1", "s2"):
            store.refresh()
            feed.otlp(store, turn("Go.", session=session))
        with serving_hub.store(dev1) as page:
            assert page.sessions().total == 1
            monkeypatch.setattr("provevi.hub.stores.IN_FLIGHT_MS", 0)
            assert page.sessions().total == 2


def test_the_pool_keeps_only_so_many_stores_open(hub):
    hub._pool = Pool(most_idle=2)
    members, counts = [hub.members.add(f"m{n}").member for n in range(6)], []

    for member in members:
        with hub.store(member) as store, hub.store(member) as second:
            assert store is not second
            store.refresh()
        paths = [file.path for file in psutil.Process().open_files()]
        counts.append(sum(path.startswith(f"{hub.folder.resolve()}/members/") for path in paths))

    assert counts[-1] == counts[1] > 0
    with hub.store(members[-1]) as again:
        assert again in (store, second)


def test_an_open_page_hears_of_only_its_own_members_work(team):
    with team.http.stream("GET", "/members/dev1/events", headers=team.bearer("dev1")) as response:
        team.work("dev2", "Deploy the site.", "of-dev2")
        team.work("dev1", "Mend the parser.", "of-dev1")

        assert "of-dev1" in next(line for line in response.iter_lines() if "of-" in line)
