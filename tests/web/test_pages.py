import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

from provevi.api.erasing.sessions import SessionErasure
from provevi.web import labels, listing
from tests import histories
from tests.transcripts import START, Transcript, usage
from tests.web.markup import Page

HOSTILE = "\"'></pre></title><script>x</script><img src=//site.example onerror=x>{{7*7}}&lt;?#"
TABLES = [f"/usage/{by}" for by in ("model", "project", "agent", "session", "subagent", "tool")]
SEARCHES = ["/search?q=script", "/search/hits?q=script", "/search/hits", "/search/controls"]
PAGES = ["/", "/list", "/usage", *TABLES, "/usage/tool?card=1", *SEARCHES]


def listed(response):
    return Page(response).values("li", "data-session")


def test_an_empty_store_says_what_to_do(owner):
    for path in ("/", "/usage", "/search/hits"):
        assert "provevi import" in Page(owner.get(path)).text
    assert "No session matches" in Page(owner.get("/?project=other")).text
    assert all(owner.get(path).status_code == 200 for path in PAGES)


def test_the_list_shows_each_session_and_which_is_live(owner, record):
    old, live = Transcript(), Transcript("s2", "/code/site", datetime.now(UTC))
    old.prompt("Old work.")
    old.reply("Done.", used=usage(100_000, 0))
    live.prompt("New work.")
    record(old, live)

    text = Page(owner.get("/")).text

    assert "2 sessions · 1 live New work. $0.00 site claude-code working" in text
    assert "Old work. $0.30 app claude-code 2026-09-01" in text
    assert "Live now working New work." in text
    assert listed(owner.get("/?project=site")) == ["s2"]


def test_a_resumed_session_comes_first(owner, record):
    resumed, newer = Transcript().turn(), Transcript("s2", start=START + timedelta(days=1)).turn()
    resumed.clock += timedelta(days=2)
    record(resumed.turn(), newer)

    assert listed(owner.get("/")) == ["s1", "s2"]


def test_the_list_comes_in_parts_and_reaches_the_open_session(owner, record, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_ROWS", 2)
    record(*histories.many(5))

    first = owner.get("/?project=app")

    assert listed(first) == ["s0", "s1"]
    assert {"/?skip=2&project=app", "/sessions/s0?project=app"} <= set(Page(first).addresses())
    assert listed(owner.get("/list?skip=2")) == ["s2", "s3"]
    assert listed(owner.get("/sessions/s3")) == ["s0", "s1", "s2", "s3"]
    assert listed(owner.get("/list?skip=99")) == []
    assert owner.get("/sessions/last").text.count('/sessions/s0" aria-current') == 1


def test_a_filter_from_the_address_is_never_hidden(owner, record):
    record(*histories.two_projects())

    page = Page(owner.get("/?project=app&since=2026-09-01&until=2026-09-02"))

    chosen = [found["value"] for _, found in page.elements if {"selected", "checked"} & set(found)]
    assert chosen == ["app", "2026-09-01", "2026-09-02"]


@pytest.mark.parametrize(
    ("filters", "count"), [("", 2), ("project=app", 1), ("model=local", 1), ("since=2026-09-02", 1)]
)
def test_every_page_counts_the_same_sessions(owner, record, filters, count):
    record(*histories.two_projects())

    assert owner.get(f"/api/sessions?{filters}").json()["total"] == count
    assert len(listed(owner.get(f"/?{filters}"))) == count
    for path in ("/", "/usage"):
        assert f" Sessions {count} " in Page(owner.get(f"{path}?{filters}")).text


def test_an_erased_session_is_usage_but_no_session(owner, record, store):
    record(*histories.two_projects())
    SessionErasure(store, "s1", "asked for").carry_out()

    for path in ("/", "/usage"):
        text = Page(owner.get(path)).text
        assert " Sessions 1 " in text and "$1.30+" in text and "Mend the parser" not in text
        assert "1 erased session, not in the count, adds 1.1M tokens ( $1.30 ) and 3 model" in text
    for path in ("/", "/usage/session", "/usage/session?card=1"):
        page = Page(owner.get(path))
        assert "Erased session" in page.text and "/sessions/s1" not in page.addresses()
    assert "erased" not in Page(owner.get("/usage?session=s2")).text


@pytest.mark.parametrize("path", PAGES)
def test_hostile_text_stays_text(owner, record, path):
    record(histories.hostile(HOSTILE))

    page = Page(owner.get(path))

    page.assert_inert()
    assert "onerror=x" in page.text or path == "/usage/agent"


@pytest.mark.parametrize("name", ["q", "project", "model", "since", "until", "tool", "file"])
def test_a_hostile_address_stays_text(owner, record, name):
    record(Transcript().turn())

    for path in ("/", "/usage", "/search"):
        response = owner.get(path, params={name: HOSTILE})
        assert response.status_code in (200, 400)
        Page(response, response.status_code).assert_inert()


def test_every_address_stays_below_a_mount(owner, record):
    record(*histories.two_projects())
    outer = Starlette(routes=[Mount("/members/{name}", owner.app)])
    client = TestClient(outer, str(owner.base_url), headers=owner.headers)

    for path in (*PAGES, "/search?q=parser", "/sessions/s1"):
        addresses = Page(client.get(f"/members/a b{path}")).addresses()
        assert all(address.startswith("/members/a%20b/") for address in addresses), path
    assert listed(client.get("/members/a/sessions/s1")) == ["s2", "s1"]


def test_a_banner_is_on_every_page(owner):
    owner.app.state.banner = "This is a <sample>."

    for path in ("/", "/usage", "/search"):
        assert "This is a <sample>." in Page(owner.get(path)).text


def test_a_long_backlog_shows_its_progress_to_a_browser(owner):
    owner.app.state.bell.backlog = (1000, 9000)

    waiting = owner.get("/usage", headers={"Accept": "text/html"})

    assert "1,000 of 9,000 entries" in Page(waiting).text and waiting.headers["Refresh"]
    assert owner.get("/api/sessions", headers={"Accept": "text/html"}).json()["total"] == 0


def test_only_styles_and_scripts_may_be_kept(owner):
    for path in ("/static/shell.js", "/static/documents/theme.css"):
        assert owner.get(path).headers["Cache-Control"].startswith("private, max-age")
    for path in ("/", "/list", "/api/usage", "/static/other.css"):
        assert owner.get(path).headers["Cache-Control"] == "no-store"


@pytest.mark.parametrize("path", [*PAGES, "/events", "/static/shell.js"])
def test_nothing_is_served_without_the_token(stranger, path):
    assert stranger.get(path).status_code == 401


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/sessions/other", 404),
        ("/static/other.css", 404),
        ("/usage/other", 404),
        ("/?rows=0", 400),
        ("/?since=never", 400),
        ("/usage?by=hour", 400),
        ("/search?kind=other", 400),
    ],
)
def test_a_wrong_address_leads_back(owner, record, path, status):
    record(Transcript().turn())

    assert "Show all sessions" in Page(owner.get(path), status).text


def test_projects_of_one_name_can_be_told_apart():
    names = labels.project_names(["/code/app", "C:\\old\\app", "/code/site"])

    assert list(names.values()) == ["app (/code/)", "app (C:\\old\\)", "site"]


def test_templates_are_not_loaded_until_a_page_is():
    code = "import sys, provevi.web.app; assert 'jinja2' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
