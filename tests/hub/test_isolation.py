"""What one member does, or what befalls their store, neither reaches nor holds up another."""

import asyncio
import gc
from datetime import UTC, datetime
from itertools import repeat

import httpx
import pytest

from provevi import database, limits, locks
from provevi.api.backup import backup as local_backup
from provevi.api.backup import restoring, zipping
from provevi.errors import ProveviError
from provevi.hub import accesses, backup, stores
from provevi.hub.hub import SERVING_LOCK, Hub, default_folder, folder_of
from provevi.hub.tending import Tender
from provevi.web.hub import rules
from tests import feed
from tests.hub.rig import eventually, serving, turn
from tests.hub.test_guard import sign_in
from tests.hub.test_keeping import sessions, work


def test_nothing_waits_for_a_members_index_to_be_rebuilt(user, monkeypatch):
    monkeypatch.setattr(Tender, "tidy", lambda _: asyncio.sleep(0))  # It would index meanwhile.
    with Hub(default_folder(), waits=False) as hub, serving(hub, workers=1) as team:
        eventually(lambda: not accesses.waiting(hub.registry))
        for name in ("dev1", "dev2"):
            team.work(name, "Mend the parser.")
        with hub.store(team.member("dev1")) as store:
            for number in range(stores.CATCH_UP_ENTRIES):
                feed.otlp(store, turn("Again.", f"t{number % 10}", output=number))
            store.index.clear()
            with database.writing(store.index.db):  # As the erasure that rebuilds it does.
                refused = [
                    team.get("lead", "/members/dev1/sessions/s1"),
                    team.get("dev1", "/members/dev1/api/usage"),
                    team.get("dev1", "/sync/state"),
                ]
                team.work("dev1", "Feed the zebrafinch.", "s2")
                team.work("dev2", "Go on.", "s2")
                board = team.get("lead", "/api/members").json()

        assert [(each.status_code, "indexed" in each.text) for each in refused] == [(503, True)] * 3
        assert [each["member"] for each in board["left_out"]] == ["dev1"]
        assert eventually(
            lambda: team.get("dev1", "/members/dev1/api/search?q=zebrafinch").json().get("hits")
        )


def test_a_download_that_nobody_takes_is_cut_off(team, monkeypatch, caplog):
    team.work("dev1", "Mend the parser.")
    monkeypatch.setattr("provevi.api.documents.export", lambda *_: repeat(b"x" * 70_000, 2000))
    monkeypatch.setattr(rules, "HUB_STALL_SECONDS", 0.05)

    with team.http.stream("GET", "/members/dev1/exports/s1", headers=team.bearer("lead")) as answer:
        eventually(lambda: "without completing" in caplog.text)
        with pytest.raises(httpx.RemoteProtocolError):
            answer.read()


def test_an_abandoned_download_lets_go_of_its_snapshot(team, monkeypatch, request):
    def pieces(*_):
        try:
            yield from repeat(b"x" * 70_000)
        finally:
            ended.append(True)

    ended = []
    team.work("dev1", "Mend the parser.")
    monkeypatch.setattr("provevi.api.documents.export", pieces)
    gc.disable()
    request.addfinalizer(gc.enable)

    with team.http.stream("GET", "/members/dev1/exports/s1", headers=team.bearer("lead")) as answer:
        next(answer.iter_bytes())

    assert eventually(lambda: ended)


@pytest.mark.parametrize("route", ["/api/sessions?project=", "/members/dev1/api/search?file="])
def test_a_path_is_never_looked_up_on_the_hubs_machine(team, route, monkeypatch):
    team.work("dev1", "Mend the parser.")
    looked_up = []
    monkeypatch.setattr("os.path.realpath", lambda path, **_: looked_up.append(str(path)) or path)

    answers = [team.get("dev1", route + path) for path in ("/code/app", "~", "./x", "/a%00")]

    assert [each.status_code for each in answers] == [200, 400, 400, 400]
    assert "/code/app" not in looked_up


def test_a_fault_tells_only_an_admin_of_the_hubs_files_and_settings(team):
    team.hub.settings.set(b'[privacy]\npatterns = ["zebrafinch-("]\n[usage')

    answers = [team.send("dev1", "/v1/logs", turn("Go on."))]
    answers += [team.get("dev1", path) for path in ("/", "/api/usage", "/members/dev1/api/usage")]

    assert [each.status_code for each in answers] == [503] * 4
    assert not [each for each in answers if "config.toml" in each.text or "doctor" in each.text]
    assert "config.toml" in team.get("root", "/api/usage").text


def test_the_evidence_page_is_about_the_member_and_not_the_hubs_machine(team):
    team.hub.settings.set(b'[anchors.vault]\nfolder = "/code/vault"\n')

    page = team.get("dev1", "/members/dev1/evidence").text

    assert "Machines and readers" in page
    assert not [word for word in ("vault", "config.toml", "destinations", "doctor") if word in page]


def test_an_error_page_stays_among_the_members_pages(team):
    page = team.get("lead", "/members/dev1/sessions/nothing").text

    assert 'data-root="/members/dev1/"' in page and 'href="/members/dev1/usage"' in page
    assert "Their log records" in page and "data-cursor" not in page
    assert "Your own activity" in team.get("dev1", "/members/dev1/sessions/nothing").text


def test_a_reader_finds_nobodys_token_in_a_record(team):
    tokens = team.issued["root"].token, team.issued["root"].otlp_token
    team.work("root", "Try {}, and then {}.".format(*tokens))

    shown = team.get("lead", "/members/root/api/sessions/s1?content=1").text

    assert "REDACTED:provevi" in shown and not any(token in shown for token in tokens)


def test_anothers_guesses_keep_nobody_from_signing_in(team):
    assert [sign_in(team, f"guess{n}").status_code for n in range(14)][-1] == 429

    assert sign_in(team, team.issued["dev1"].token).status_code == 303


def test_a_member_has_only_so_many_cookies(team, monkeypatch):
    monkeypatch.setattr(limits, "MEMBER_SIGN_INS", 2)

    browsers = [team.cookie(name) for name in ("dev2", "dev1", "dev1", "dev1")]

    statuses = [team.http.get("/api/me", headers=each).status_code for each in browsers]
    assert statuses == [200, 401, 200, 200]
    assert team.get("dev1", "/api/me").status_code == 200


@pytest.mark.parametrize("is_readable", [True, False])
def test_a_broken_store_costs_no_other_member_their_backup(hub, tmp_path, is_readable):
    abe = hub.members.add("abe").member
    hub.members.add("dev1")
    for name in ("abe", "dev1"):
        work(hub, name, "s1", at=datetime.now(UTC))
    with hub.store(abe) as store:
        store.ledger.db.execute("UPDATE blocks SET data = x'00'")
    hub.close()
    if not is_readable:
        (folder_of(hub.folder, abe) / "ledger.db").write_bytes(b"no database" * 100)

    made = backup.make(hub, tmp_path / "hub.zip")
    with backup.prepared(tmp_path / "new", tmp_path / "hub.zip") as restoration:
        assert next(restoration.warnings()).startswith("abe: The store was damaged")
        restoration.apply()

    assert (made.members, [each[:4] for each in made.problems]) == (1, ["abe:"])
    with Hub(tmp_path / "new") as new:
        assert sessions(new, "dev1") == ["s1"]


def test_a_machines_own_backup_and_restore_leave_its_hub_alone(hub, store, tmp_path):
    assert hub.folder.parent == store.home.path
    token, saved = hub.members.add("dev1").token, tmp_path / "own.zip"
    feed.otlp(store, turn("Mend the parser."))
    local_backup.make(store.home, saved)
    with zipping.opened(saved) as archive:
        assert not [name for name in archive.names if "hub" in name]
    hub.close()

    with (
        locks.holding(hub.folder / SERVING_LOCK, 0),
        pytest.raises(ProveviError, match="A hub is serving"),
        restoring.prepared(store.home, saved),
    ):
        pass
    with restoring.prepared(store.home, saved) as restoration:
        restoration.apply()

    assert hub.members.holder(token)
