import pytest
from starlette.testclient import TestClient

from provevi.errors import WrongCall
from provevi.web.hub.address import Address
from provevi.web.hub.app import create_app
from tests.hub.rig import bearing

PUBLIC = "https://hub.example.com"


def sign_in(team, token, headers=None, **fields):
    return team.http.post("/sign-in", data={"token": token, **fields}, headers=headers)


def test_a_page_asks_for_a_token_and_goes_on_to_where_one_was(team):
    page = team.http.get("/members/dev1/usage?since=7d")
    assert (page.status_code, 'value="/members/dev1/usage?since=7d"' in page.text) == (401, True)

    response = sign_in(team, team.issued["dev1"].token, next="/members/dev1/usage?since=7d")

    assert response.headers["location"] == "/members/dev1/usage?since=7d"
    cookie = response.headers["set-cookie"]
    assert {"Secure", "HttpOnly", "SameSite=strict"} <= {*cookie.split("; ")}
    assert team.issued["dev1"].token not in cookie


@pytest.mark.parametrize(
    "target", ["//a.example", "/\\a.example", "https://a.example", "/\t/a", "/é"]
)
def test_signing_in_leads_to_no_other_site(team, target):
    assert sign_in(team, team.issued["dev1"].token, next=target).headers["location"] == "/"


def test_only_a_full_token_in_the_form_signs_in(team):
    token, cookie = team.issued["dev1"].token, team.cookie("dev1")["Cookie"].partition("=")[2]

    assert sign_in(team, team.issued["dev1"].otlp_token).status_code == 401
    assert sign_in(team, cookie).status_code == 401
    assert team.http.get(f"/members/dev1/?token={token}").status_code == 401
    assert team.http.post(f"/sign-in?token={token}").status_code == 401


def test_signing_out_ends_that_session_on_the_hub(team):
    one, other = team.cookie("dev1"), team.cookie("dev1")

    assert "Max-Age=0" in team.http.post("/sign-out", headers=one).headers["set-cookie"]

    assert [team.http.get("/api/me", headers=each).status_code for each in (one, other)] == [
        401,
        200,
    ]


@pytest.mark.parametrize("origin", [None, "null", "https://a.example", "http://127.0.0.1:1"])
def test_another_site_can_change_nothing(team, origin):
    headers = {"Cookie": team.cookie("root")["Cookie"]} | ({"Origin": origin} if origin else {})

    assert team.http.post("/api/admin/members/dev1/revoke", headers=headers).status_code == 403
    assert team.http.post("/sign-out", headers=headers).status_code == 403
    if origin:
        assert sign_in(team, team.issued["dev2"].token, {"Origin": origin}).status_code == 403


def test_only_health_answers_by_another_name(team):
    headers = team.bearer("dev1") | {"Host": f"a.example:{team.port}"}

    assert team.http.get("/api/me", headers=headers).status_code == 403
    assert team.http.get("/healthz", headers=headers).json() == {"ok": True}


def test_guessing_is_slowed_and_shuts_out_no_machine(team):
    statuses = [sign_in(team, f"guess{n}").status_code for n in range(14)]

    assert statuses[:10] == [401] * 10 and 429 in statuses[10:]
    assert team.get("dev1", "/sync/state").status_code == 200


@pytest.mark.parametrize(
    "address",
    [
        Address(host="0.0.0.0"),
        Address(host="0.0.0.0", public_url=PUBLIC),
        Address(host="0.0.0.0", has_tls=True),
        Address(public_url=PUBLIC),
        Address(behind_proxy=True),
        *(
            Address(behind_proxy=True, public_url=url)
            for url in ("http://a.example", f"{PUBLIC}/hub", "https://u@a.example", f"{PUBLIC}:x")
        ),
    ],
)
def test_beyond_loopback_it_needs_tls_and_a_name(address):
    with pytest.raises(WrongCall):
        address.checked()


def test_behind_a_proxy_only_what_came_over_tls_is_taken(hub):
    token = hub.members.add("dev1").token
    app = create_app(hub, Address(public_url=PUBLIC + ":443/", behind_proxy=True))
    with TestClient(app, "http://hub.example.com", follow_redirects=False) as client:
        for way in ({}, {"X-Forwarded-Proto": "http"}, {"X-Forwarded-Proto": "https, http"}):
            assert (
                "Plain HTTP" in client.get("/api/me", headers=bearing(token) | way).json()["error"]
            )
        client.headers |= {"X-Forwarded-Proto": "https", "Origin": PUBLIC}
        for _ in range(11):
            client.post("/sign-in", headers={"X-Forwarded-For": "192.0.2.2, 192.0.2.1"})

        response = client.post(
            "/sign-in", data={"token": token}, headers={"X-Forwarded-For": "192.0.2.2"}
        )

        assert response.headers["set-cookie"].startswith("__Host-")
        assert "strict-transport-security" in response.headers
        assert client.get("/members/dev1").headers["location"] == f"{PUBLIC}/members/dev1/"
