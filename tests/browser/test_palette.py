import re

import pytest
from playwright.sync_api import expect

from tests import histories
from tests.browser.rig import assert_accessible


@pytest.fixture
def palette(page, record):
    record(*histories.two_projects())
    page.keyboard.press("Control+k")
    return page.locator("#palette")


def test_the_keys_lead_to_a_hit(page, palette):
    expect(palette.locator(".hit-session")).to_have_text(["Deploy the site.", "Mend the parser."])
    page.keyboard.type("parser")
    expect(palette.locator("mark")).to_have_text(["parser"] * 3)
    assert_accessible(page)

    page.keyboard.press("ArrowUp")
    expect(palette.locator(".hit").last).to_have_attribute("aria-selected", "true")
    target = palette.locator(".hit").last.get_attribute("href")
    page.keyboard.press("Enter")

    expect(page).to_have_url(target)
    expect(page.locator(f"[id='{target.partition('#')[2]}']")).to_be_in_viewport()


def test_enter_waits_for_the_hits_of_what_was_typed(page, palette):
    expect(palette.locator(".hit")).to_have_count(2)

    page.keyboard.type("commas\n")

    expect(page).to_have_url(re.compile(r"/sessions/s1\?at=\w+&q=commas#"))


def test_filters_apply_at_once_and_pass_to_the_page(page, palette):
    words = palette.get_by_role("combobox", name="Search")
    palette.get_by_label("Regex").check()
    words.fill("pars(")
    expect(palette).to_contain_text("That search won't work")
    words.fill("pars(er|ing)")
    palette.get_by_label("Errors only").check()
    expect(palette.locator(".hit b")).to_have_text(["Bash output"])

    words.press("Shift+Enter")

    expect(page).to_have_url("/search?q=pars%28er%7Cing%29&error=1&regex=1")
    expect(page.locator("main .hit")).to_have_count(1)
    page.locator("main").get_by_label("Errors only").click()
    expect(page.locator("main .hit")).to_have_count(3)


def test_a_search_that_fails_says_why(page, palette, faults):
    page.route("**/search/hits?*", lambda route: route.abort())

    page.keyboard.type("x")

    expect(palette.get_by_role("alert")).to_contain_text("provevi up")
    faults.forgive("ERR_FAILED")
