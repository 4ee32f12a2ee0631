"""Signing in to a hub, and a member's pages below their own path."""

import pytest

from provevi.hub.hub import Hub, default_folder
from tests.browser.rig import assert_accessible
from tests.hub.rig import serving


@pytest.fixture
def team(user):
    with Hub(default_folder()) as hub, serving(hub) as started:
        yield started


def sign_in(page, token):
    page.get_by_label("Your token").fill(token)
    page.get_by_role("button", name="Sign in").click()


def test_a_lead_signs_in_follows_a_member_and_signs_out(team, visit, faults):
    from playwright.sync_api import expect

    team.work("dev1", "Mend the parser.")
    page = visit(f"{team.url}/members/dev1/")
    sign_in(page, "a guess")
    expect(page.get_by_role("alert")).to_contain_text("no member's token")
    assert_accessible(page)

    sign_in(page, team.issued["lead"].token)

    expect(page.locator(".banner")).to_contain_text("log records that you read")
    team.work("dev1", "Deploy the site.", "s2")
    page.get_by_role("link", name="Deploy the site.").first.click()
    expect(page).to_have_url(f"{team.url}/members/dev1/sessions/s2")
    page.goto("/members/dev1/evidence")
    page.get_by_role("button", name="Verify now").click()
    expect(page.locator("#verification")).to_contain_text("entries verified")
    page.get_by_role("link", name="Who has read this activity").click()
    expect(page.get_by_role("cell", name="read session s2")).to_be_visible()
    assert_accessible(page)
    page.goto("/sign-in")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Your token")).to_be_visible()
    assert page.goto("/members/dev1/").status == 401
    faults.forgive("401")
