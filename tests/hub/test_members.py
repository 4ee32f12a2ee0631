import httpx
import pytest

from provevi.errors import WrongCall
from provevi.hub import members
from tests.hub.rig import bearing

ADMIN = "/api/admin/members"


def test_no_token_or_cookie_is_stored(team):
    secrets = [team.issued["dev1"].token, team.issued["dev1"].otlp_token]
    secrets.append(team.cookie("dev1")["Cookie"].partition("=")[2])

    stored = b"".join(path.read_bytes() for path in team.hub.folder.glob("hub.db-wal"))

    assert b"dev1" in stored
    assert not [secret for secret in secrets if secret[4:].encode() in stored]


@pytest.mark.parametrize("name", ["", "a/b", "..", "-a", "a b", "ánn", "a\n", "a" * 65, "\ud800"])
def test_a_name_is_plain(hub, name):
    with pytest.raises(WrongCall, match="name has up to 64"):
        hub.members.add(name)


def test_a_name_never_passes_to_another(team):
    team.work("dev1", "Mend the parser.")

    assert team.send("root", f"{ADMIN}/dev1/revoke").json()["member"]["revoked_at"]

    for name in ("dev1", "DEV1"):
        assert "keeps that name" in team.send("root", ADMIN, {"name": name}).json()["error"]
    assert team.send("root", f"{ADMIN}/dev1/rotate").status_code == 400
    assert team.get("lead", "/members/dev1/api/sessions").json()["total"] == 1


def test_an_admin_adds_permits_and_lists(team):
    token = bearing(team.send("root", ADMIN, {"name": "dev5"}).json()["token"])
    assert team.http.get("/members/dev1/api/usage", headers=token).status_code == 403

    team.send("root", f"{ADMIN}/dev5/permissions", {"permissions": ["activity.read"]}, "PUT")

    assert team.http.get("/members/dev1/api/usage", headers=token).status_code == 200
    listed = {
        each["name"]: each["permissions"] for each in team.get("root", ADMIN).json()["members"]
    }
    assert listed["dev5"] == ["activity.read"]
    assert team.send("root", ADMIN, {"name": "x", "permissions": ["all"]}).status_code == 400
    assert team.send("root", f"{ADMIN}/nobody/revoke").status_code == 404


def test_an_admin_cant_take_a_members_place_unseen(team):
    team.send("root", f"{ADMIN}/dev1/rotate")

    latest = team.hub.accesses(team.member("dev1")).accesses[0]

    assert (latest.by, latest.act, latest.what) == ("root", "manage", "replaced the tokens")


def test_the_otlp_token_can_be_rotated_alone(team):
    old, cookie = team.issued["dev1"], team.cookie("dev1")

    new = team.send("root", f"{ADMIN}/dev1/rotate", {"otlp_only": True}).json()

    def exported(token):
        return team.http.post("/v1/logs", headers=bearing(token), json={}).status_code

    assert [*map(exported, (old.otlp_token, new["otlp_token"], old.token))] == [401, 200, 200]
    assert team.http.get("/api/me", headers=cookie).json()["member"]["name"] == "dev1"


@pytest.mark.parametrize("way", ["bearer", "cookie"])
@pytest.mark.parametrize("change", ["rotate", "revoke", "permit"])
def test_an_open_stream_ends_with_its_callers_right(team, way, change):
    headers = getattr(team, way)("lead")
    with team.http.stream("GET", "/members/dev1/events", headers=headers) as response:
        lines = response.iter_lines()
        team.work("dev1", "Before.", "before")
        assert any('"before"' in line for line in lines)

        getattr(team.hub.members, change)("lead", *[()] if change == "permit" else [])
        team.work("dev1", "After.", "after")

        assert not [line for line in lines if "after" in line]


def test_a_download_that_is_cut_off_doesnt_pass_for_whole(team, monkeypatch):
    def pieces(*_):
        yield b"x" * 70_000
        team.hub.members.revoke("lead")
        yield b"y" * 70_000

    team.work("dev1", "Mend the parser.")
    monkeypatch.setattr("provevi.api.documents.export", pieces)

    with pytest.raises(httpx.RemoteProtocolError):
        team.get("lead", "/members/dev1/exports/s1")


def test_an_order_that_was_still_arriving_is_refused(team, monkeypatch):
    def body():
        yield b'{"name":'
        team.get("root", "/api/me")
        team.hub.members.revoke("root")
        yield b'"dev5"}'

    assert team.http.post(ADMIN, headers=team.bearer("root"), content=body()).status_code == 401


def test_a_cookie_expires(team, monkeypatch):
    monkeypatch.setattr(members, "COOKIE_SECONDS", 0)

    assert team.http.get("/api/me", headers=team.cookie("dev1")).status_code == 401
