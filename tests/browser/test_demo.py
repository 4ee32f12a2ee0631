import pytest
from playwright.sync_api import expect

from provevi.demo import process


@pytest.fixture
def page(visit):
    with process.running() as demo:
        page = visit(demo.url)
        yield page
        page.close()  # Or it would report that its server has gone.


def test_every_page_is_labelled_as_a_sample(page):
    expect(page.locator(".live-state.blocked").first).to_be_visible()
    for address in ("/", "/sessions/last", "/usage", "/search?q=refund", "/entries/0", "/evidence"):
        assert page.goto(address).ok
        expect(page.locator(".banner")).to_contain_text("sample")
    page.get_by_role("button", name="Verify now").click()
    expect(page.locator("#verification")).to_contain_text("No entry has come since")


def test_the_showcase_shows_where_the_cache_broke(page):
    page.get_by_role("link", name="Partial refunds are a cent short").first.click()
    expect(page.locator(".is-reply").first).to_contain_text("how a refund is split")
    expect(page.locator(".overview .context")).to_be_visible()
    page.locator(".timeline a").last.click()
    expect(page.locator("#parts > [data-lazy]")).to_have_count(0)
    page.locator("a.tokens[data-inspect]").last.click()
    drawer = page.locator("#inspector")
    expect(drawer).to_contain_text("The cache held.")
    drawer.get_by_role("link", name="the previous call").click()
    expect(drawer).to_contain_text("Dropped by a compaction")
    expect(drawer.locator(".window-part", has_text="cache broke here").first).to_contain_text(
        "Summary"
    )
