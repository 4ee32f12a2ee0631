import re

import pytest
from playwright.sync_api import expect

from tests.browser.rig import HOSTILE, PHONE, assert_accessible, assert_fits_a_phone
from tests.transcripts import Transcript, encode, tool_use

BY_PERSON = {"decision": "accept", "source": "user_temporary"}


@pytest.fixture
def transcript():
    written = Transcript()
    written.prompt(HOSTILE)
    written.reply(HOSTILE, tool_use("t1", HOSTILE, command=HOSTILE), model=HOSTILE)
    written.result("t1", HOSTILE + " filler" * 2000, permissionDecision=BY_PERSON, entrypoint="cli")
    written.reply("Done.")
    return written


@pytest.fixture
def ids(record, store, transcript):
    """The last activity of each kind."""
    record(transcript)
    return {each.kind: each.id for each in store.show("s1").activities}


@pytest.fixture
def opener(page, ids):
    page.goto("/sessions/s1")
    return page.locator(f'a[data-inspect][href$="{ids["model_call"]}"]').first


def test_a_tool_call_leads_to_who_allowed_it_its_record_and_its_proof(page, ids, transcript):
    page.goto(f"/activities/{ids['tool_call']}")
    expect(page.get_by_role("heading", level=1)).to_contain_text("<script>")
    expect(page.get_by_text("Allowed by a person")).to_be_visible()
    expect(page.get_by_role("link", name="the call that asked for that tool")).to_be_visible()
    assert_accessible(page)
    assert_fits_a_phone(page)
    page.get_by_text("Output", exact=True).click()
    whole = page.get_by_role("link", name="Show all of it").get_attribute("href")
    assert page.request.get(whole).text() == HOSTILE + " filler" * 2000

    page.get_by_role("link", name=re.compile(r"^entry \d")).last.click()
    expect(page.get_by_label("Raw record")).to_contain_text('"tool_use_id": "t1"')
    expect(page.get_by_label("Proof")).to_contain_text("tlog-proof")
    assert_accessible(page)
    assert_fits_a_phone(page)
    exact = page.request.get(page.get_by_role("link", name="The exact").get_attribute("href"))
    assert exact.body() == encode(transcript.lines[3:4]).strip()
    assert exact.headers["content-type"].startswith("text/plain")
    assert not page.locator("#injected").count()


def test_a_model_call_shows_its_window_largest_first(page, ids):
    page.goto(f"/activities/{ids['model_call']}")
    largest = page.locator(".window-part").first
    expect(largest.locator("summary")).to_contain_text("result")
    largest.locator("summary").click()
    expect(largest.locator("pre")).to_contain_text(HOSTILE)
    whole = largest.get_by_role("link", name="characters").get_attribute("href")
    assert page.request.get(whole).text().count("filler") == 2000
    expect(page.locator(".badge", has_text="partial")).to_be_visible()
    expect(page.get_by_role("link", name="the previous call")).to_be_visible()
    raw = page.get_by_role("link", name="Raw request").get_attribute("href")
    assert len(page.request.get(raw).json()["messages"]) == 3
    assert not page.locator("#injected").count()
    assert_accessible(page)
    assert_fits_a_phone(page)


def test_a_turn_adds_up_its_calls(page, ids):
    page.goto(f"/activities/{ids['turn']}")
    expect(page.locator("main")).to_contain_text("20 uncached, 10 out")


def test_a_prompt_without_an_answer_says_that_no_model_saw_it(page, record, store, transcript):
    transcript.prompt("And then?")
    record(transcript)
    page.goto(f"/activities/{store.show('s1').activities[-1].id}")
    expect(page.get_by_text("No model call is recorded for this.")).to_be_visible()


def test_the_drawer_takes_the_focus_and_gives_it_back(page, opener, ids):
    opener.press("Enter")
    drawer = page.get_by_role("dialog", name="Inspector")
    expect(drawer.get_by_role("heading", level=1)).to_be_focused()
    expect(page).to_have_url(re.compile(f"/sessions/s1\\?inspect=activities/{ids['model_call']}"))
    expect(drawer.locator(".window-part").first).to_be_visible()
    assert_accessible(page)
    page.keyboard.press("Escape")
    expect(drawer).to_be_hidden()
    expect(opener).to_be_focused()
    assert "inspect" not in page.url


def test_the_drawer_follows_the_history_and_survives_a_reload(page, opener):
    opener.click()
    heading = page.locator("#inspector h1")
    page.locator("#inspector").get_by_role("link", name=re.compile(r"^entry \d")).click()
    expect(heading).to_contain_text("Entry")
    page.reload()
    expect(heading).to_contain_text("Entry")
    page.go_back()
    expect(heading).to_contain_text("claude-sonnet")
    page.go_back()
    expect(heading).to_be_hidden()


def test_on_a_phone_the_drawer_is_all_that_can_be_reached(page, opener):
    page.set_viewport_size(PHONE)
    opener.click()
    expect(page.locator("#inspector:modal h1")).to_be_visible()
    assert page.locator("#inspector").bounding_box()["width"] == PHONE["width"]
    page.get_by_role("button", name="Close").click()
    expect(page.locator("#inspector")).to_be_hidden()


def test_an_address_opens_only_activities_and_entries(page, faults):
    page.goto("/evidence?inspect=activities/1234")
    expect(page.locator("#inspector").get_by_role("alert")).to_contain_text("No activity starts")
    faults.forgive("404")
    for name in ("entries/0/record", "/127.0.0.1:1/activities/1", "activities/1/../../static/x"):
        page.goto(f"/evidence?inspect={name}")
        expect(page.locator("#inspector")).to_have_count(1)
        expect(page.locator("#inspector")).to_be_hidden()
