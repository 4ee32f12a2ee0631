"""The rig has to notice what it is there to notice."""

import pytest
from playwright.sync_api import expect

from tests.browser.rig import assert_accessible
from tests.processes import eventually
from tests.transcripts import Transcript


def test_a_page_is_signed_in_and_shows_what_was_recorded(page, record):
    record(Transcript().turn("Count the apples."))
    page.goto("/")
    expect(page.get_by_text("Count the apples.").first).to_be_visible()


@pytest.mark.parametrize(
    ("script", "told"),
    [
        ("console.error('broken')", "broken"),
        ("setTimeout(() => { throw Error('broken') })", "Uncaught"),
        ("document.body.setAttribute('style', 'color: red')", "CSP: style-src"),
    ],
)
def test_a_fault_in_the_page_is_noticed(page, faults, script, told):
    page.evaluate(script)
    eventually(lambda: page.title() and any(told in fault for fault in faults))
    faults.clear()


def test_a_button_without_a_name_is_noticed(page):
    page.evaluate("document.body.append(document.createElement('button'))")
    with pytest.raises(AssertionError, match="button-name"):
        assert_accessible(page)
