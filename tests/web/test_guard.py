import pytest
from starlette.testclient import TestClient

from provevi.web.app import create_app
from tests.transcripts import Transcript

READS = [
    "/",
    "/sessions/s1",
    "/texts/s1/{turn}/prompt",
    "/static/shell.css",
    "/api/sessions",
    "/api/sessions/s1",
    "/api/usage",
    "/api/search?q=launch",
]
WRITES = ["/v1/traces", "/v1/logs", "/v1/metrics"]


@pytest.mark.parametrize(
    ("caller", "reading", "writing"),
    [
        ("nobody", 401, 401),
        ("wrong token", 401, 401),
        ("wrong scheme", 401, 401),
        ("not ascii", 401, 401),
        ("otlp token", 403, 200),
        ("api token", 200, 200),
        ("cookie", 200, 401),
        ("token as cookie", 401, 401),
        ("cookie as token", 401, 401),
        ("other host", 403, 403),
        ("other port", 403, 403),
        ("other origin", 403, 403),
        ("origin on other port", 403, 403),
        ("null origin", 403, 403),
        ("own origin", 200, 200),
        ("localhost", 200, 200),
        ("ipv6", 200, 200),
    ],
)
def test_each_route_knows_each_caller(stranger, home, store, record, caller, reading, writing):
    record(Transcript().turn("Plan the launch."))
    turn = store.show("s1").activities[0].id
    cookie = stranger.get(f"/?token={home.api_token}").cookies["provevi_4000"]
    stranger.cookies.clear()
    signed = {"Authorization": f"Bearer {home.api_token}"}
    headers = {
        "nobody": {},
        "wrong token": {"Authorization": f"Bearer {home.api_token[:-1]}"},
        "wrong scheme": {"Authorization": f"Basic {home.api_token}"},
        "not ascii": {"Authorization": "Bearer é".encode()},
        "otlp token": {"Authorization": f"Bearer {home.otlp_token}"},
        "api token": signed,
        "cookie": {"Cookie": f"provevi_4000={cookie}"},
        "token as cookie": {"Cookie": f"provevi_4000={home.otlp_token}"},
        "cookie as token": {"Authorization": f"Bearer {cookie}"},
        "other host": signed | {"Host": "rebound.example:4000"},
        "other port": signed | {"Host": "127.0.0.1:4001"},
        "other origin": signed | {"Origin": "https://site.example"},
        "origin on other port": signed | {"Origin": "http://127.0.0.1:4001"},
        "null origin": signed | {"Origin": "null"},
        "own origin": signed | {"Origin": "http://127.0.0.1:4000"},
        "localhost": signed | {"Host": "localhost:4000"},
        "ipv6": signed | {"Host": "[::1]:4000"},
    }[caller]

    reads = [stranger.get(path.format(turn=turn), headers=headers) for path in READS]
    writes = [stranger.post(path, json={}, headers=headers) for path in WRITES]

    assert [response.status_code for response in reads] == [reading] * len(READS)
    assert [response.status_code for response in writes] == [writing] * len(WRITES)
    assert any("launch" in response.text for response in reads) == (reading == 200)
    for response in reads + writes:
        policy = response.headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy
        if not (response.is_success and response.url.path.startswith("/static/")):
            assert response.headers["Cache-Control"] == "no-store"
        assert response.headers["Referrer-Policy"] == "no-referrer"
        assert response.headers["X-Content-Type-Options"] == "nosniff"


def test_health_needs_no_token_and_tells_nothing(stranger):
    assert stranger.get("/healthz").json() == {"ok": True}
    assert stranger.post("/healthz").status_code == 405
    assert stranger.get("/no/such/page").status_code == 401


def test_a_stranger_is_told_how_to_sign_in(stranger):
    page = stranger.get("/")

    assert "provevi up" in page.text and "provevi status" in page.text
    assert page.headers["WWW-Authenticate"].startswith("Bearer")
    assert "Bearer" in stranger.get("/api/sessions").json()["error"]


def test_the_link_sets_a_cookie_and_drops_the_token(stranger, home):
    response = stranger.get(f"/?project=app&token={home.api_token}")

    assert (response.status_code, response.headers["Location"]) == (303, "/?project=app")
    cookie = response.headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie and home.api_token not in cookie
    assert stranger.get("/").status_code == 200


def test_a_link_from_a_file_or_another_site_starts_a_new_navigation(stranger, home):
    response = stranger.get(f"/?token={home.api_token}", headers={"Sec-Fetch-Site": "cross-site"})

    assert (response.status_code, response.headers["Refresh"]) == (200, "0;url=/")
    assert stranger.get("/").status_code == 200


@pytest.mark.parametrize("path", ["//site.example", "/%2Fsite.example", "/%5Csite.example"])
def test_signing_in_never_leads_to_another_host(stranger, home, path):
    response = stranger.get(f"http://127.0.0.1:4000{path}?token={home.api_token}")

    assert response.headers["Location"] in ("/site.example", "/%5Csite.example")


def test_only_the_api_token_signs_in_and_only_on_a_page(stranger, home):
    assert stranger.get(f"/?token={home.otlp_token}").status_code == 401
    assert stranger.get(f"/api/sessions?token={home.api_token}").status_code == 401
    assert stranger.post(f"/v1/logs?token={home.api_token}", json={}).status_code == 401
    assert not stranger.cookies


def test_a_cookie_is_for_one_port(stranger, home):
    cookie = stranger.get(f"/?token={home.api_token}").cookies["provevi_4000"]
    other = TestClient(create_app(home, 4001, lambda: None), "http://127.0.0.1:4001")

    assert other.get("/", headers={"Cookie": f"provevi_4001={cookie}"}).status_code == 401
