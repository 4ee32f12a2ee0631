from datetime import UTC, datetime

from playwright.sync_api import expect

from provevi.api import objectives
from tests.browser.rig import HOSTILE, assert_accessible, assert_fits_a_phone
from tests.transcripts import MODEL, Transcript


def test_a_trace_grows_live_and_leads_into_the_transcript(page, store, record):
    objectives.open(store, "org/app#12", HOSTILE)
    page.reload()
    page.get_by_role("link", name="Objectives").click()
    assert_accessible(page)
    assert_fits_a_phone(page)
    page.get_by_role("link", name="org/app#12").click()
    expect(page.locator("#trace")).to_contain_text("No agent has worked")

    record(Transcript(start=datetime.now(UTC)).turn(HOSTILE).turn("Mend the gate."))

    expect(page.locator(".objective-turn")).to_have_count(2)
    expect(page.locator("#by-model")).to_contain_text(MODEL)
    expect(page.locator("#injected")).to_have_count(0)
    assert_accessible(page)
    assert_fits_a_phone(page)
    page.get_by_role("link", name="Mend the gate.").click()
    expect(page.locator(".is-current")).to_contain_text("Mend the gate.")
