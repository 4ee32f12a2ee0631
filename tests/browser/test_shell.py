import pytest
from playwright.sync_api import expect

from tests import histories
from tests.browser.rig import HOSTILE, assert_accessible, assert_fits_a_phone

PAGES = ["/", "/usage", "/usage/session", "/search", "/search?q=e"]


def check(page, path):
    page.goto(path)
    expect(page.locator("[data-load]")).to_have_count(0)
    assert_accessible(page)
    assert_fits_a_phone(page)


def test_empty_and_wrong_pages_say_what_to_do(page, faults):
    for path, advice in (
        ("/", "provevi import"),
        ("/usage?project=other", "Clear filters"),
        ("/search?q=other", "fewer words"),
        ("/sessions/other", "Show all sessions"),
    ):
        check(page, path)
        expect(page.locator("main")).to_contain_text(advice)
    faults.forgive("404")


def test_every_page_is_accessible_and_fits_a_phone(page, record):
    record(*histories.two_projects())

    for path in PAGES:
        check(page, path)


def test_hostile_text_stays_text(page, record):
    record(histories.hostile(HOSTILE))

    for path in ("/", "/usage", "/search?q=script"):
        page.goto(path)
        page.keyboard.press("Control+k")
        page.keyboard.type("script")
        expect(page.locator("#palette mark").first).to_be_visible()
        expect(page.locator("[data-load]")).to_have_count(0)
        expect(page.locator("main")).to_contain_text("<script>")
        expect(page.locator("#injected, main img, dialog img, aside img")).to_have_count(0)
        assert_fits_a_phone(page)


def test_usage_loads_its_tables_and_narrows_down(page, record):
    record(*histories.two_projects())
    page.goto("/usage")
    cost = page.locator(".stats dd").first

    expect(page.locator("#by-subagent")).to_contain_text("Review it.")
    expect(page.locator("#by-tool")).to_contain_text("Bash")
    with page.expect_download() as download:
        page.get_by_label("Usage by project as CSV").click()
    assert "/code/site" in download.value.path().read_text()

    page.locator(".bars a").first.click()
    expect(cost).to_have_text("$1.30")
    page.get_by_text("Dates").click()
    page.get_by_label("From").fill("2026-09-02")
    page.get_by_label("To", exact=True).fill("2026-09-05")
    page.get_by_role("button", name="Apply").click()
    expect(cost).to_have_text("unpriced")
    page.get_by_label("Period").select_option("All time")
    expect(page).to_have_url("/usage")


def test_a_table_that_fails_to_load_says_why(page, record, faults):
    record(*histories.two_projects())
    page.route("**/usage/tool?*", lambda route: route.abort())

    page.goto("/usage")

    expect(page.locator("#by-tool")).to_contain_text("provevi up")
    faults.forgive("ERR_FAILED")


@pytest.mark.parametrize(("zone", "shown"), [("UTC", "10:00"), ("Pacific/Honolulu", "00:00")])
def test_times_are_in_the_viewers_zone(visit, origin, home, record, zone, shown):
    record(*histories.many(1))

    page = visit(f"{origin}/?token={home.api_token}", timezone_id=zone)

    assert f"2026, {shown}:01" in page.locator(".roster time").get_attribute("title")


def test_the_theme_is_kept_and_applies_before_any_module_runs(page):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.get_by_label("Theme").click()
    dark = background()
    page.route("**/shell.js", lambda route: route.fulfill(body="", content_type="text/javascript"))
    page.reload()

    assert background() == dark != light
