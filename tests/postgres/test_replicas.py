"""Two replicas of one hub. The second reaches the servers over lines that can fail."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from provevi import locks
from provevi.database.postgres import Bucket, Cluster, link
from provevi.errors import Unavailable, WrongCall
from provevi.hub import erasing, jobs, worker
from provevi.hub.hub import Hub
from provevi.hub.opening import cluster_from
from provevi.web.hub import asking
from tests import feed
from tests.faults.cluster import variables
from tests.hub import rig
from tests.hub.rig import bearing, eventually, serving, turn
from tests.hub.test_keeping import LONG_AGO, reasons, sessions, work


@pytest.fixture
def hubs(tmp_path, cluster, servers, lines):
    bucket = Bucket(**servers["s3"] | {"endpoint": lines["bucket"].url}, seconds=1.5)
    with Hub(tmp_path / "one", cluster=cluster) as one:
        prefix = one.home.schema.partition("_")[0]
        with (
            closing(Cluster(lines["database"].url, bucket, cluster.key, prefix=prefix)) as other,
            Hub(tmp_path / "two", cluster=other) as two,
        ):
            yield one, two


@pytest.fixture
def replicas(hubs, monkeypatch):
    monkeypatch.setattr(rig, "PEOPLE", {"dev1": (), "lead": ("activity.read",)})
    with serving(hubs[0]) as one:
        monkeypatch.setattr(rig, "PEOPLE", {})
        with serving(hubs[1]) as two:
            two.issued = one.issued
            yield one, two


@contextmanager
def events(team, name, path):
    with team.http.stream("GET", path, headers=team.bearer(name)) as answer:
        assert answer.status_code == 200
        yield (json.loads(line[6:]) for line in answer.iter_lines() if line.startswith("data: "))


def test_each_replica_serves_what_the_other_took_and_keeps_no_file(replicas, tmp_path):
    one, two = replicas
    for count, team in enumerate((one, two, one), 1):
        team.work("dev1", "Mend the parser.", f"s{count}")
        for each in replicas:
            assert each.get("lead", "/api/usage").json()["totals"]["model_calls"] == count
    browser = {"Cookie": one.cookie("lead")["Cookie"]}

    assert two.http.get("/members/dev1/sessions/s1", headers=browser).status_code == 200
    two.http.post("/sign-out", headers=browser | {"Origin": two.url})
    assert one.http.get("/api/me", headers=browser).status_code == 401
    assert one.reads("dev1") == two.reads("dev1") == [("lead", "usage"), ("lead", "session s1")]
    assert not (tmp_path / "one").exists() and not (tmp_path / "two").exists()


def test_a_heartbeat_shows_on_the_other_replica(replicas):
    one, two = replicas
    one.work("dev1", "Mend the parser.")
    unknown = dict.fromkeys(("project", "title", "last_active_at"))
    session = {"id": "s1", "agent": "claude-code", "state": "blocked", **unknown}

    with events(two, "dev1", "/members/dev1/events") as stream:
        next(stream)
        one.send("dev1", "/sync/presence", {"machine": "desk", "sessions": [session]})
        assert next(stream)["sessions"] == ["s1"]

    assert [each["state"] for each in two.get("dev1", "/api/members").json()["members"]] == [
        "blocked"
    ]


def test_a_stream_follows_the_other_replica_until_its_reader_is_revoked_there(replicas):
    one, two = replicas
    with events(two, "lead", "/members/dev1/events") as stream:
        next(stream)
        one.work("dev1", "Mend the parser.")
        assert any(each["sessions"] == ["s1"] for each in stream)
        one.hub.members.revoke("lead")
        list(stream)

    assert two.get("lead", "/api/me").status_code == 401


def test_a_listener_comes_back_after_an_outage_and_says_that_it_missed_news(hubs, lines):
    (one, two), news = hubs, []
    member = one.members.add("dev1").member

    with two.listening(lambda *moved: news.append(moved), lambda: news.append("gap")):
        eventually(lambda: news)
        lines["database"].cut()
        lines["database"].state = "up"
        eventually(lambda: news[1:])
        one.tell(member, "1.0")
        one.tell(member, "2.0")
        eventually(lambda: (member.id, "2.0") in news)

    assert news[:2] == ["gap", "gap"] and news[-1] == (member.id, "2.0")


@pytest.mark.parametrize("state", ["cut", "stalled"])
def test_without_the_database_all_get_503_and_then_it_recovers(replicas, lines, state, monkeypatch):
    one, two = replicas
    monkeypatch.setattr(asking, "ANSWER_SECONDS", 0.3)
    browser, token = two.cookie("lead"), one.issued["dev1"].token
    if state == "cut":
        lines["database"].cut()
    lines["database"].state = state

    answers = [
        two.http.get("/", headers=browser),
        two.get("dev1", "/sync/state"),
        two.http.post("/sign-in", data={"token": token}),
        two.http.post("/v1/logs", headers=bearing(token), json=turn("Lost.", "s0")),
    ]

    assert {(each.status_code, each.headers["retry-after"]) for each in answers} == {(503, "1")}
    assert two.http.get("/healthz").json() == {"ok": True}
    monkeypatch.setattr(asking, "ANSWER_SECONDS", 8)
    lines["database"].cut()  # What was dropped never arrives.
    lines["database"].state = "up"
    eventually(lambda: two.get("dev1", "/api/me").is_success)
    two.work("dev1", "Mend the parser.")
    assert list(one.sessions("dev1")) == ["s1"]


def test_a_silent_database_ends_a_statement_but_a_slow_one_does_not(lines, bucket, monkeypatch):
    monkeypatch.setattr(link, "SILENCE_SECONDS", 0.05)
    url = f"{lines['database'].url}?connect_timeout=2"
    with closing(Cluster(url, bucket, bytes(32))) as cluster:
        assert cluster.connect("public").execute("SELECT 7 FROM pg_sleep(0.4)").get == 7
        lines["database"].state = "stalled"
        with pytest.raises(Unavailable, match="doesn't answer"):
            cluster.connect("public").execute("SELECT 1")


def test_replicas_share_their_rules_and_one_with_its_own_is_refused(replicas, monkeypatch):
    one, two = replicas
    one.hub.settings.set(b'[privacy]\npatterns = ["plum-[0-9]+"]\n')

    two.work("dev1", "Deploy with plum-1234.")

    with one.hub.store(one.member("dev1")) as store:
        stored = b"".join(record.data for record in feed.records(store))
    assert b"Deploy" in stored and b"plum-1234" not in stored
    two.hub.settings.check()
    monkeypatch.setenv("PROVEVI_TIMEZONE", "Asia/Tokyo")
    with pytest.raises(WrongCall, match="this replica alone"):
        two.hub.settings.check()
    two.hub.folder.mkdir()
    (two.hub.folder / "config.toml").write_text("[privacy]\nredact = false\n")
    with pytest.raises(WrongCall, match="differs from the settings in the database"):
        two.hub.settings.check()


def test_a_replica_of_another_version_says_so(hubs):
    assert hubs[0].settings.warnings() == hubs[1].settings.warnings() == []
    hubs[0].home.note("versions").write(b"provevi 0.0.1", replace=True)
    assert "had provevi 0.0.1" in hubs[1].settings.warnings()[0]


def test_of_two_replicas_one_prunes(hubs):
    member = hubs[0].members.add("dev1").member
    work(hubs[0], "dev1", "old", at=LONG_AGO)
    erasing.set_retention(hubs[0].registry, 30, "root")

    def prune(hub):
        return worker.perform(hub, (jobs.apply_retention, member, (30, "30d")))

    with hubs[0].store(member) as store, locks.holding(store.home.lock("housekeeping"), 0):
        assert (prune(hubs[1]).value, sessions(hubs[1], "dev1")) == (False, ["old"])
    with ThreadPoolExecutor() as threads:
        assert [each.error for each in threads.map(prune, hubs)] == [None, None]

    assert reasons(hubs[1], "dev1") == ["By the hub: the retention of 30 days"]


def test_a_replica_takes_up_what_another_left_undone(hubs, monkeypatch):
    (one, two), loose = hubs, "SELECT count(*) FROM blocks WHERE loose"
    member = one.members.add("dev1").member
    monkeypatch.setattr(jobs, "QUIET_MS", 0)
    worker.perform(two, (jobs.tend, member, ()))
    for output in range(3):
        work(one, "dev1", "s1", output=output)

    with one.store(member) as store:
        store.home.unscrubbed.touch()
        assert store.ledger.db.execute(loose).get == 3
        for _ in ("while it may be busy", "once it is quiet"):
            assert not worker.perform(two, (jobs.tend, member, ())).error
        assert store.ledger.db.execute(loose).get == 1
        assert store.ledger.is_signed() and store.index.is_level()
        assert not store.home.unscrubbed.exists()


def test_commands_take_the_cluster_from_the_environment(cli, servers, monkeypatch, user):
    given = variables(servers["url"], servers["s3"])
    for name, value in given.items():
        monkeypatch.setenv(name, value)

    assert "no hub in that database" in cli("hub", "member", "list", status=1).stderr
    cli("hub", "member", "add", "dev1")
    (file := user / "rules.toml").write_text("[privacy]\nredact = false\n")
    assert "redact = false" in cli("hub", "config", str(file)).stdout
    assert "pg_dump" in cli("hub", "backup", "hub.zip", status=2).stderr
    assert not (user / "store").exists()
    monkeypatch.setenv("PROVEVI_HUB_BUCKET", given["PROVEVI_HUB_BUCKET"] + "/other")
    assert "isn't this store's" in cli("hub", "serve", "--port", "0", status=1).stderr
    assert "isn't this store's" in cli("hub", "member", "accesses", "dev1", status=1).stderr
    monkeypatch.setenv("PROVEVI_HUB_KEY", "00" * 32)
    assert "key doesn't open" in cli("hub", "serve", "--port", "0", status=1).stderr


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PROVEVI_HUB_KEY", ""),
        ("PROVEVI_HUB_KEY", "hunter2"),
        ("PROVEVI_HUB_BUCKET", "s3://id:hunter2@blocks"),
        ("PROVEVI_HUB_DATABASE_URL", ""),
        ("AWS_SECRET_ACCESS_KEY", ""),
    ],
)
def test_a_wrong_variable_is_named_and_not_quoted(servers, name, value):
    with pytest.raises(WrongCall, match=name) as refusal:
        cluster_from(variables(servers["url"], servers["s3"]) | {name: value})
    assert "hunter2" not in str(refusal.value)


def test_replicas_that_start_at_once_make_one_admin(servers, bucket, tmp_path):
    def start(prefix):
        with closing(Cluster(servers["url"], bucket, bytes(32), prefix=prefix)) as cluster:
            together.wait()
            with Hub(tmp_path / "none", cluster=cluster) as hub:
                return bool(hub.members.add_first_admin())

    together = threading.Barrier(4)
    with ThreadPoolExecutor(4) as threads:
        for prefix in ("race1", "race2", "race3"):
            assert sorted(threads.map(start, [prefix] * 4)) == [False, False, False, True]
