from provevi import database
from provevi.api.verifying import verifying
from provevi.hub import accesses, registry
from provevi.hub.hub import Hub
from tests.hub.rig import eventually

KEY = "AKIA" + "Q3ZJ7RW2M5XK4TNB"


def test_a_member_sees_who_read_what(team):
    team.work("dev1", "Mend the parser.", "session-1")

    for path in ("sessions/last", "api/sessions/sess", "exports/session-1", "api/search?q=parser"):
        for reader in ("lead", "dev1", "dev2"):
            team.get(reader, f"/members/dev1/{path}")

    assert team.reads("dev1") == [("lead", "session session-1"), ("lead", "a search")]
    assert "read session session-1" in team.get("dev1", "/members/dev1/accesses").text
    assert team.reads("lead") == []
    assert team.get("dev1", "/members/dev1/api/usage").json()["totals"]["sessions"] == 1


def test_a_later_burst_is_another_entry(team, monkeypatch):
    monkeypatch.setattr(accesses, "BURST_MS", 0)

    for _ in range(2):
        team.get("lead", "/members/dev1/api/usage")

    assert team.reads("dev1") == [("lead", "usage")] * 2


def test_a_read_reaches_the_signed_log_unasked(team):
    team.get("lead", "/members/dev1/api/usage")

    eventually(lambda: team.member("dev1").id not in accesses.waiting(team.hub.registry))

    with team.hub.store(team.member("dev1")) as store:
        found = verifying.verify(store)
    assert (found.ok, found.entries, found.signed) == (True, 2, 2)


def test_a_read_that_cant_be_recorded_isnt_served(team, monkeypatch):
    team.work("dev1", "Mend the parser.")
    monkeypatch.setattr(registry, "PATIENCE_MS", 10)

    with team.hub.registry.reading() as db, database.writing(db):
        response = team.get("lead", "/members/dev1/api/sessions")

    assert (response.status_code, "parser" in response.text) == (503, False)


def test_what_a_reader_typed_is_redacted_and_stays_text(team):
    team.get("lead", f"/members/dev1/sessions/<b>{KEY}")

    page = team.get("dev1", "/members/dev1/accesses").text

    assert "&lt;b&gt;" in page and KEY not in page


def test_a_move_that_was_killed_logs_nothing_twice(hub):
    dev1, lead = hub.members.add("dev1").member, hub.members.add("lead").member
    hub.record_read(lead, [dev1, lead], "usage")
    before = hub.accesses(dev1)

    with hub.registry.writing() as db:
        db.execute("UPDATE accesses SET logged = 0")

    assert hub.accesses(dev1) == before and len(before.accesses) == 2


def test_a_team_wide_read_opens_no_store_and_outlasts_the_process(hub):
    lead = hub.members.add("lead").member
    everyone = [hub.members.add(f"m{n}").member for n in range(20)]

    hub.record_read(lead, everyone, "team usage")

    assert not list((hub.folder / "members").iterdir())
    with Hub(hub.folder) as again:
        assert again.accesses(everyone[7]).accesses[0].what == "team usage"


def test_what_a_reader_typed_never_reaches_the_registry_in_the_clear(team):
    for kind in ("sessions", "activities", "objectives"):
        team.get("lead", f"/members/dev1/{kind}/{KEY}")

    assert not [
        path for path in team.hub.folder.glob("hub.db*") if KEY.encode() in path.read_bytes()
    ]
    assert len(team.reads("dev1")) == 3


def test_later_reads_bury_no_earlier_one(team):
    for number in range(5):
        team.get("lead", f"/members/dev1/entries/{number}")

    found = team.get("dev1", "/members/dev1/api/accesses?limit=2&start=3").json()["accesses"]

    assert [each["what"] for each in found] == ["entry 1", "entry 0"]
    assert "accesses?start=2" in team.get("dev1", "/members/dev1/accesses?limit=2").text


def test_an_admins_try_is_noted_even_if_it_only_lists_sessions(team):
    for session in ("s1", "s2"):
        team.work("dev1", "Mend the parser.", session)

    refusal = team.send("root", "/api/admin/members/dev1/erase", {"session": "s", "reason": "Why"})

    assert (refusal.status_code, "s2" in refusal.text) == (400, True)
    assert team.hub.accesses(team.member("dev1")).accesses[0].what == "ordered an erasure"
