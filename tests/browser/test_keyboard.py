from playwright.sync_api import expect

from tests import histories
from tests.browser.rig import assert_accessible


def test_keys_move_between_sessions_and_pages(page, record):
    record(*histories.many(3))
    page.reload()

    for keys, path in (
        ("jjjk\n", "/sessions/s1"),
        ("]", "/sessions/s2"),
        ("[", "/sessions/s1"),
        ("gu", "/usage"),
        ("gs", "/"),
    ):
        with page.expect_navigation(url=path):
            page.keyboard.type(keys)


def test_the_keys_are_listed_and_rest_while_typing(page):
    page.keyboard.press("?")
    expect(page.locator("#keys")).to_contain_text("Search everything")
    assert_accessible(page)

    page.keyboard.press("Control+k")
    page.keyboard.type("gu?d]")
    expect(page.locator("#palette [name=q]")).to_have_value("gu?d]")
    expect(page.locator("html")).to_have_attribute("data-theme", "system")

    page.keyboard.press("Escape")
    expect(page.locator("dialog[open]")).to_have_count(0)
    page.keyboard.press("d")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
