"""Every route of the real application, for every kind of caller."""

import re

import pytest
from starlette.routing import Mount, Route

from provevi.web import app as local
from provevi.web.hub import mounting, queries
from provevi.web.hub.app import create_app, ruled
from provevi.web.hub.limiting import Rates
from tests.hub.rig import bearing, serving

CANARY = "zebrafinch"
PUBLIC = {"/healthz", "/sign-in", "/static", "/static/documents"}
PUBLIC |= {"/members/{member}/static", "/members/{member}/static/documents"}
MEMBERS = {"dev1", "dev2", "lead", "root", "scraper"}
ALLOWED = {
    "member": MEMBERS,
    "admin": {"root"},
    "metrics": {"scraper"},
    "own or reader": {"dev1", "lead"},
    "sync": MEMBERS,
    "otlp": MEMBERS | {"otlp only"},
}
STRANGERS = ("none", "wrong", "revoked", "rotated", "swapped")


@pytest.fixture
def team(hub):
    with serving(hub, rates=Rates(requests=10_000)) as started:
        started.issued["scraper"] = hub.members.add("scraper", ["metrics"])
        started.work("dev1", f"Feed the {CANARY}.")
        yield started


def credentials(team, caller, way):
    if caller in ("revoked", "rotated"):
        team.issued[caller] = team.hub.members.add(caller, ["admin", "activity.read"])
        headers = getattr(team, way)(caller)
        getattr(team.hub.members, caller.removesuffix("d"))(caller)
        return headers
    name, _, value = team.cookie("dev1")["Cookie"].partition("=")
    secret = {
        "wrong": "pvm_" + "0" * 64,
        "otlp only": team.issued["dev1"].otlp_token,
        "swapped": value if way == "bearer" else team.issued["dev1"].token,
    }.get(caller)
    if secret:
        return bearing(secret) if way == "bearer" else {"Cookie": f"{name}={secret}"}
    return {} if caller == "none" else getattr(team, way)(caller)


def expected(rule, caller, way):
    """None is that the endpoint is reached."""
    if rule.name == "public":
        return None
    if caller in STRANGERS or (way == "cookie" and "otlp only" in (caller, rule.name)):
        return 401
    if way == "cookie" and rule.name in ("sync", "otlp"):
        return 401
    return None if caller in ALLOWED[rule.name] else 403


def filled(team, path, member="dev1"):
    tree = team.get("dev1", "/members/dev1/api/sessions/s1").json()
    values = {"member": member, "session": "s1", "activity": tree["activities"][0]["id"]}
    values |= {"field": "input", "by": "project"}
    path = re.sub(r"{(\w+)(:\w+)?}", lambda found: values.get(found[1], "1"), path)
    return path + (f"?q={CANARY[:5]}*" if "search" in path else "")


def call(team, method, path, headers):
    # An unknown field stops every change that the caller is allowed.
    body = None if method == "GET" else {"unknown": 1}
    with team.http.stream(method, path, headers=headers, json=body) as response:
        is_stream = "event-stream" in response.headers.get("content-type", "")
        return response.status_code, next(response.iter_bytes()) if is_stream else response.read()


def routes(team):
    found = [
        (m, p, rule) for p, methods, rule in ruled(team.app.routes) for m in methods - {"HEAD"}
    ]
    return sorted(found, key=lambda route: route[1] == "/sign-out")


@pytest.mark.parametrize("way", ["bearer", "cookie"])
def test_each_route_answers_each_caller_as_its_rule_says(team, way, monkeypatch):
    monkeypatch.setattr("provevi.web.hub.guard.GUESS_SECONDS", 0)
    walk = [(method, filled(team, path), rule) for method, path, rule in routes(team)]
    assert len(walk) > 50
    for caller in (*STRANGERS, "otlp only", *sorted(MEMBERS)):
        headers, shown = credentials(team, caller, way), 0
        for method, path, rule in walk:
            if (method, path) == ("POST", "/sign-in"):
                continue
            status, body = call(team, method, path, headers)
            if rule.name == "public":
                assert status != 403
            elif refusal := expected(rule, caller, way):
                assert status == refusal, (caller, method, path)
            else:
                assert status not in (401, 403, 429, 500, 503), (caller, method, path, body)
            shown += CANARY.encode() in body
        assert (shown > 5) if caller in ("dev1", "lead") else not shown, caller


def test_no_route_shows_anothers_activity_without_recording_it(team):
    for number, (method, path, _) in enumerate(routes(team)):
        reader = team.hub.members.add(f"reader{number}", ["activity.read"])
        status, body = call(team, method, filled(team, path), bearing(reader.token))
        is_dev1s = path.startswith("/members/") and path not in PUBLIC and status == 200
        if is_dev1s or CANARY.encode() in body:
            assert reader.member.name in dict(team.reads("dev1")), path


def test_a_refusal_doesnt_tell_who_or_what_exists(team):
    for method, path, rule in routes(team):
        if "{member}" in path and rule.name != "public":
            paths = [filled(team, path, name) for name in ("dev1", "nobody")]
            paths.append(paths[0].replace("s1", "s9"))
            answers = {call(team, method, each, team.bearer("dev2")) for each in paths}
            assert [status for status, _ in answers] == [403], path


def test_the_rules_fit_the_paths(team):
    for _, path, rule in routes(team):
        assert (rule.name == "public") == (path in PUBLIC), path
        assert (rule.name == "admin") == path.startswith("/api/admin/"), path
        assert (rule.name == "metrics") == (path == "/metrics"), path
        assert (rule.name == "otlp") == path.startswith("/v1/"), path
        if "{member}" in path:
            assert rule.name in ("public", "admin", "own or reader"), path


@pytest.mark.parametrize("path", ["/nowhere", "/api/nowhere", "/members/dev1/x", "/v1/logs"])
def test_a_stranger_learns_of_no_path(team, path):
    assert team.http.get(path).status_code == 401


@pytest.mark.parametrize(
    "route", [Route("/new", print), Mount("/new", routes=[Route("/", print)]), Mount("/new", print)]
)
def test_a_route_without_a_rule_keeps_the_hub_from_starting(hub, monkeypatch, route):
    monkeypatch.setattr(queries, "ROUTES", [route])

    with pytest.raises(TypeError, match="has no rule"):
        create_app(hub)


def test_each_local_route_is_either_declared_or_left_out():
    declared = [path for paths in mounting.READS.values() for path in paths]

    assert {route.path for route in mounting.local_routes()} == {*declared, *mounting.LEFT_OUT}


def test_an_undeclared_local_route_is_not_served(hub, monkeypatch):
    monkeypatch.setattr(local.pages, "ROUTES", [Route("/new", print)])

    assert not [path for path, _, _ in ruled(create_app(hub).routes) if path.endswith("/new")]


def test_an_audit_asks_nothing_of_the_hubs_own_machine(team, monkeypatch):
    monkeypatch.delattr("provevi.api.audit.coverage")

    assert team.get("dev1", "/members/dev1/api/audit").json()["sessions"] == 1


def test_the_hubs_own_files_are_never_blamed(team):
    assert team.get("dev1", "/members/dev1/api/blame?file=/code/app/x").status_code == 404
