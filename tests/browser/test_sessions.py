from playwright.sync_api import expect

from tests import histories
from tests.browser.rig import PHONE


def test_filters_are_kept_between_sessions(page, record):
    record(*histories.two_projects())
    page.reload()

    page.get_by_label("Project", exact=True).select_option("app")
    expect(page.locator(".roster-count b")).to_have_text("1 session")
    page.locator(".roster-rows a").click()

    expect(page).to_have_url("/sessions/s1?project=%2Fcode%2Fapp")
    expect(page.locator(".roster [aria-current]")).to_contain_text("Mend the parser.")
    page.get_by_text("Clear filters").click()
    expect(page).to_have_url("/sessions/s1")
    expect(page.locator(".roster-count b")).to_have_text("2 sessions")


def test_the_list_grows_as_it_scrolls_and_keeps_its_place(page, record):
    record(*histories.many(120))
    page.reload()
    rows, scrolled = page.locator(".roster-rows [data-session]"), page.locator(".roster-rows")

    for count in (100, 120):
        rows.last.scroll_into_view_if_needed()
        expect(rows).to_have_count(count)
    rows.nth(99).scroll_into_view_if_needed()
    place = scrolled.evaluate("list => list.scrollTop")
    rows.nth(99).click()
    page.wait_for_url("**/sessions/s99?*")

    assert scrolled.evaluate("list => list.scrollTop") == place
    page.goto("/sessions/s70")
    expect(page.locator(".roster [aria-current]")).to_be_in_viewport()


def test_a_day_of_the_calendar_lists_its_sessions(page, record):
    record(*histories.two_projects())
    page.reload()

    page.locator(".calendar a").last.click()

    expect(page.locator(".row-title")).to_have_text(["Deploy the site."])


def test_a_phone_shows_the_list_or_a_session(page, record):
    record(*histories.two_projects())
    page.set_viewport_size(PHONE)
    page.reload()
    expect(page.locator("main")).to_be_hidden()

    page.locator(".roster-rows a").first.click()
    expect(page.locator("main")).to_be_visible()
    expect(page.locator(".roster")).to_be_hidden()

    page.get_by_label("Main").get_by_text("Sessions").click()
    expect(page.locator(".roster")).to_be_visible()
