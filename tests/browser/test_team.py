"""A hub's pages, as a lead and a member use them."""

import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from provevi import clock
from provevi.api import objectives
from tests.browser.rig import HOSTILE, assert_accessible, assert_fits_a_phone
from tests.hub.conftest import hub, team
from tests.team.rig import beat, give, lately

__all__ = ["hub", "team"]


@pytest.fixture
def sign_in(team, visit):
    def as_member(name, path="/"):
        page = visit(f"{team.url}/sign-in")
        page.get_by_label("Your token").fill(team.issued[name].token)
        page.get_by_role("button", name="Sign in").click()
        expect(page.locator(".viewer")).to_contain_text(name)
        page.goto(path)
        return page

    return as_member


def open_objective(team, name, *words):
    with team.hub.store(team.member(name)) as store:
        objectives.open(store, *words)


def work_now(team, name, text, session):
    team.work(name, text, session, at=datetime.now(UTC))


def test_the_board_follows_presence_and_silence(team, sign_in, monkeypatch):
    give(team.hub, "dev2", lately("s1").turn("Mend the parser."))
    page = sign_in("lead")
    dev2 = page.locator("[data-member=dev2]")
    expect(page.locator("html")).to_have_attribute("data-live", "on")
    expect(dev2.locator(".standing")).to_contain_text("idle")

    beat(team, "dev2", s1="working")
    expect(dev2.locator(".standing")).to_contain_text("working")
    beat(team, "dev1", s9="working")
    beat(team, "dev2", s1="blocked")
    first = page.locator("[data-member]").first
    expect(first).to_contain_text(re.compile(r"dev2\s+blocked \d+s\s+Mend the parser"))
    expect(page).to_have_title(re.compile(r"^\(1 blocked\)"))

    real = clock.now_ms
    monkeypatch.setattr(clock, "now_ms", lambda: real() + 30_000)
    expect(page.locator(".standing .idle")).to_have_count(4)


def test_a_members_own_pages_follow_their_heartbeats(team, sign_in):
    give(team.hub, "dev2", lately("s1").turn())
    page = sign_in("lead", "/members/dev2/")
    expect(page.locator("html")).to_have_attribute("data-live", "on")

    beat(team, "dev2", s1="blocked")

    # Sooner than the list would look by itself.
    expect(page.locator(".roster-rows .live-state")).to_have_text("blocked", timeout=8000)


def test_a_lead_goes_from_the_board_to_a_turn_and_back_and_signs_out(team, sign_in, faults):
    open_objective(team, "dev1", "fix/42", "Mend the parser")
    give(team.hub, "dev1", lately("s1", minutes=0).turn("Find the fault."))
    page = sign_in("lead")

    page.get_by_role("link", name="fix/42").click()
    expect(page.locator("#trace")).to_contain_text("Find the fault.")
    expect(page.locator(".whose b")).to_have_text("dev1")
    page.get_by_role("link", name="Timeline").click()
    expect(page.locator("[data-objective]")).to_contain_text("Mend the parser")
    expect(page.locator("#readers")).to_contain_text("read objective fix/42")
    work_now(team, "dev1", "Write the test.", "s2")
    expect(page.locator(".lane[data-session]")).to_have_count(2)
    page.locator(".lane[data-session=s1] rect").click()
    expect(page).to_have_url(re.compile(r"/members/dev1/sessions/s1\?at="))
    page.get_by_role("link", name="← Team").click()
    page.get_by_role("button", name="Sign out").click()

    expect(page.get_by_label("Your token")).to_be_visible()
    faults.forgive("401")


def test_usage_and_search_cover_the_team_and_narrow_to_a_member(team, sign_in):
    give(team.hub, "dev1", lately("s1").turn("Mend the parser."))
    give(team.hub, "dev2", lately("s1").turn("Mend the lexer."))
    page = sign_in("lead", "/usage")
    expect(page.locator("#by-session .owner")).to_have_text(["dev1", "dev2"])

    page.locator("#by-member").get_by_role("link", name="dev2").click()
    expect(page.locator("#by-session .owner")).to_have_text(["dev2"])
    page.keyboard.press("Control+k")
    page.keyboard.type("mend")
    expect(page.locator("#palette .hit mark")).to_have_count(2)
    page.locator("#palette").get_by_label("Member").select_option("dev1")
    expect(page.locator("#palette .hit-member")).to_have_text(["dev1"])
    page.locator("#palette .hit").click()

    expect(page).to_have_url(re.compile(r"/members/dev1/sessions/s1\?at="))


def test_the_list_of_objectives_is_live(team, sign_in):
    page = sign_in("lead", "/objectives")
    expect(page.get_by_text("No objectives yet")).to_be_visible()

    open_objective(team, "dev2", "release")
    work_now(team, "dev2", "Tag it.", "s1")

    page.get_by_role("link", name="release").click()
    expect(page).to_have_url(re.compile("/members/dev2/objectives/release"))


def test_an_empty_hub_says_how_to_join(team, sign_in):
    page = sign_in("root")

    expect(page.locator(".empty-state")).to_contain_text(f"provevi join {team.url}")
    expect(page.locator("[data-member]")).to_have_count(1)
    assert_accessible(page)


def test_every_page_keeps_hostile_text_as_text_and_is_accessible(team, sign_in):
    open_objective(team, "dev1", HOSTILE[:200], HOSTILE)
    transcript = lately("s1", minutes=0, cwd=f"/code/{HOSTILE}").turn(HOSTILE, HOSTILE, HOSTILE)
    give(team.hub, "dev1", transcript)
    give(team.hub, "dev2", lately("s2").turn())
    page = sign_in("lead")

    pages = (
        "/",
        "/sessions",
        "/objectives",
        "/usage",
        "/search?q=script",
        "/members/dev1/timeline",
    )
    for path in pages:
        beat(team, "dev1", HOSTILE, s1="blocked", **{HOSTILE: "working"})
        page.goto(path)
        expect(page.locator("main")).to_contain_text("</textarea>")
        assert not page.locator("#injected").count()
        assert_accessible(page)
        assert_fits_a_phone(page)
