from datetime import UTC, datetime

from playwright.sync_api import expect

from provevi.api import recording
from provevi.capture import daemon
from tests import histories
from tests.processes import fire
from tests.transcripts import Transcript, hook

SET_HIDDEN = """(value) => {
  Object.defineProperty(document, "hidden", { value, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""
NOTE_CHANGES = """document.addEventListener("provevi:changed", ({ detail }) => {
  document.body.dataset.changed ??= detail.sessions;
})"""


def test_the_list_follows_a_session_through_its_states(page, home):
    state, call = page.locator(".roster .live-state"), {"tool_name": "Bash", "tool_input": {}}

    fire(home, hook("UserPromptSubmit", prompt="Tidy up.", prompt_id="p1"))
    expect(state).to_have_text("working")
    expect(page.locator("main")).to_contain_text("Live now")
    expect(page.get_by_label("Project", exact=True)).to_contain_text("app")
    page.locator(".roster-rows a").focus()

    fire(home, hook("PreToolUse", prompt_id="p1", tool_use_id="toolu_1", **call))
    fire(home, hook("PermissionRequest", prompt_id="p1", **call))
    expect(state).to_have_text("blocked")
    expect(page.locator(".roster-rows a")).to_be_focused()

    fire(home, hook("Stop", prompt_id="p1"))
    expect(state).to_have_text("idle")
    fire(home, hook("SessionEnd"))
    expect(state).to_have_count(0)


def test_a_written_file_shows(page, project):
    Transcript(start=datetime.now(UTC)).turn("Count the files.").write(project)

    expect(page.locator(".row-title")).to_have_text("Count the files.")


def test_hidden_tabs_let_go_and_catch_up(page, record):
    tabs = [page, *(page.context.new_page() for _ in range(7))]
    for tab in tabs:
        tab.goto("/")
        expect(tab.locator("html")).to_have_attribute("data-live", "on")
        tab.evaluate(SET_HIDDEN, True)
    page.evaluate(NOTE_CHANGES)
    record(*histories.many(2))

    page.evaluate(SET_HIDDEN, False)

    expect(page.locator("body")).to_have_attribute("data-changed", "s0,s1")
    expect(page.locator(".row-title")).to_have_count(2)
    expect(tabs[1].locator(".row-title")).to_have_count(0)


def test_a_lost_connection_shows_until_the_recorder_is_back(page, home, record, faults):
    daemon.stop(home)
    expect(page.locator("#connection")).to_contain_text("provevi up")
    record(*histories.many(1))

    recording.start(home)

    expect(page.locator("#connection")).to_be_empty()
    expect(page.locator(".row-title")).to_have_text("Task 0.")
    faults.forgive("net::ERR_")
