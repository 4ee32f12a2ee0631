from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from provevi.api import documents
from provevi.index.transcript import WHOLE_ACTIVITIES
from tests.browser.rig import assert_accessible, assert_fits_a_phone
from tests.documents import scenes
from tests.processes import eventually
from tests.transcripts import Transcript, encode, tool_use

OPEN_ALL = "document.querySelectorAll('.transcript details').forEach((fold) => (fold.open = true))"


def open_all(page):
    """Each piece comes only once it is open and near the screen, and may push the next away."""
    rest = "const next = document.querySelector('[data-lazy]'); next?.scrollIntoView()"
    eventually(lambda: page.evaluate(f"() => {{ {OPEN_ALL}; {rest}; return !next }}"))


def clipboard(page):
    return page.evaluate("navigator.clipboard.readText()")


@pytest.fixture
def append(project):
    def write_new_lines(session):
        with (project / "s1.jsonl").open("ab") as file:
            file.write(encode(session.lines)[file.tell() :])

    return write_new_lines


def test_a_session_is_read_and_its_folds_open(page, record):
    record(*scenes.mending())
    page.goto("/sessions/s1")
    expect(page.locator(".is-prompt strong")).to_have_text("limit")
    expect(page.locator(".is-reply .hl-keyword").first).to_have_text("def")

    page.get_by_text("limits.py").click()
    expect(page.locator("ins .changed")).to_have_text("20")
    page.locator(".is-subagent summary", has_text="$1.00").click()
    expect(page.get_by_text("The limit looks sound.")).to_be_visible()
    page.get_by_role("button", name="Copy resume command").click()
    expect(page.locator("#told")).to_have_text("Copied the command")
    assert clipboard(page) == "cd /code/app && claude --resume s1"

    open_all(page)
    assert_accessible(page)
    assert_fits_a_phone(page)
    page.get_by_label("Hide tools").check()
    expect(page.locator(".is-tool").first).to_be_hidden()
    page.get_by_text("Export", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Markdown").click()
    assert "It is mended." in download.value.path().read_text()


def test_a_link_lands_inside_a_subagent_on_the_marked_words(page, record, store):
    main = scenes.long(30)
    main.prompt("Get a review.")
    child = scenes.delegate(main, "a1", "Review it.")
    child.reply(tool_use("toolu_deep", command="cat notes"))
    child.result("toolu_deep", "filler line\n" * 5000 + "the Needle is here\n" + "more\n" * 500)
    record(main.turn(), child)
    at = scenes.find(store, "cat notes")

    page.goto(f"/sessions/s1?at={at}&q=needle#{at}")

    expect(page.locator(".is-current mark")).to_have_text("Needle")
    page.wait_for_timeout(300)  # What loads around it must not push it away.
    expect(page.locator(".is-current mark")).to_be_in_viewport()


def test_the_timeline_and_scrolling_load_what_they_reach(page, record):
    record(scenes.long(60))
    page.goto("/sessions/s1")
    expect(page.get_by_text("Answer 40.")).to_have_count(0)

    page.locator(".timeline li", has_text="Step 40.").locator("rect.tool_call").click()

    expect(page.get_by_text("output 40")).to_be_in_viewport()
    expect(page.get_by_text("Answer 38.")).to_be_attached()
    expect(page.get_by_text("output 40")).to_be_in_viewport()
    expect(page.locator(".timeline [aria-current]")).to_contain_text("Step 40.")
    page.evaluate("scrollTo(0, 1e6)")
    expect(page.get_by_text("Answer 59.")).to_be_in_viewport()


def test_the_rest_of_a_very_long_session_follows_and_moves_nothing(page, record, store):
    record(scenes.long(turns := WHOLE_ACTIVITIES // 3))
    at, held = scenes.find(store, "Step 150."), []
    page.route("**/transcripts/s1", lambda route: held.append(route))
    with page.expect_request("**/transcripts/s1"):
        page.goto(f"/sessions/s1?at={at}")
    expect(page.get_by_text("Answer 150.")).to_be_in_viewport()
    expect(page.locator(".timeline")).to_have_count(0)
    place = page.locator(".is-current").bounding_box()["y"]

    held[0].continue_()

    expect(page.locator("#parts > .part")).to_have_count(turns)
    expect(page.locator(".timeline [aria-current]")).to_contain_text("Step 150.")
    assert page.locator(".is-current").bounding_box()["y"] == pytest.approx(place, abs=1)
    page.unroute("**/transcripts/s1")
    page.goto(f"/sessions/s1#{scenes.find(store, 'Step 300.')}")
    expect(page.get_by_text("Answer 300.")).to_be_in_viewport()


def test_the_keys_move_open_and_copy(page, record, store, origin):
    record(scenes.long(3))
    page.goto("/sessions/s1")
    current = page.locator(".is-current")

    for key, words in (("j", "Step 0."), ("j", "Looking."), ("j", "Bash"), ("Enter", "output 0")):
        page.keyboard.press(key)
        expect(current).to_contain_text(words)
    for key, words in (("k", "Looking."), ("n", "Step 1."), ("n", "Step 2."), ("p", "Step 1.")):
        page.keyboard.press(key)
        expect(current).to_contain_text(words)
    page.keyboard.press("c")
    expect(page.locator("#told")).to_have_text("Copied the link")
    at = scenes.find(store, "Step 1.")
    assert clipboard(page) == f"{origin}/sessions/s1?at={at}#{at}"
    page.keyboard.press("t")
    expect(page.get_by_text("output 0")).to_be_hidden()


def test_a_live_session_is_followed_and_what_is_open_stays_so(page, record, append):
    session = scenes.long(20, start=datetime.now(UTC) - timedelta(seconds=200))
    session.prompt("Build it.")
    session.reply(tool_use("toolu_make", command="make all"))
    record(session)
    page.goto("/sessions/s1")
    expect(page.locator(".headline .live-state")).to_have_text("working")
    expect(page.get_by_text("make all")).to_be_in_viewport()
    page.get_by_text("make all").click()
    expect(page.locator(".is-current .body")).to_contain_text("make all")
    page.evaluate("scrollTo(0, 1e6)")

    session.result("toolu_make", "built 3 targets")
    session.reply("Long.\n\n" * 12 + "It is built.")
    append(session)

    expect(page.get_by_text("built 3 targets")).to_be_visible()
    expect(page.get_by_text("It is built.")).to_be_in_viewport()

    page.locator(".timeline").get_by_text("Step 18.").click()
    place = page.locator(".is-current").bounding_box()["y"]
    append(session.turn("One more.", answer="That too."))

    expect(page.get_by_text("That too.")).to_be_attached()
    assert page.locator(".is-current").bounding_box()["y"] == pytest.approx(place, abs=1)
    page.get_by_role("button", name="Go to the latest").click()
    expect(page.get_by_text("That too.")).to_be_in_viewport()


def test_an_open_subagent_is_followed(page, record):
    main = Transcript(start=datetime.now(UTC) - timedelta(seconds=60))
    main.prompt("Get a review.")
    child = scenes.delegate(main, "a1", "Review it.")
    record(main, child)
    page.goto("/sessions/s1")
    page.locator(".is-subagent summary").click()
    expect(page.get_by_text("Reviewed.")).to_be_visible()

    child.reply("And one more thing.")
    record(child)

    expect(page.get_by_text("And one more thing.")).to_be_visible()


def test_hostile_text_stays_text(page, record):
    record(*scenes.hostile())
    page.goto("/sessions/s1")

    open_all(page)

    expect(page.locator(".is-reply").first).to_contain_text("<script>")
    expect(page.locator("#session :is(img, script, #injected, [href^=java])")).to_have_count(0)
    assert_fits_a_phone(page)


def test_the_exported_file_needs_nothing_else(browser, record, store, tmp_path):
    main, child = scenes.mending()
    record(main.turn(scenes.HOSTILE, scenes.HOSTILE, scenes.HOSTILE), child)
    (file := tmp_path / "session.html").write_bytes(b"".join(documents.export(store, "html")))
    faults = []
    with browser.new_context(offline=True) as context:
        context.on("console", lambda message: faults.append(message.text))
        context.on("request", lambda request: faults.append(request.url))
        page = context.new_page()

        page.goto(file.as_uri())
        page.locator(".timeline .of-subagent rect").click()

        expect(page.get_by_text("The limit looks sound.")).to_be_in_viewport()
        expect(page.locator(".session-head")).to_have_css("position", "sticky")
        page.evaluate(OPEN_ALL)
        assert_accessible(page)
        assert_fits_a_phone(page)
    assert faults == [file.as_uri()]


def test_a_subagent_that_is_opened_at_the_end_stays_in_view(page, record):
    main = scenes.long(5)
    main.prompt("Get a review.")
    record(main, scenes.delegate(main, "a1", "Review it.", "Long.\n\n" * 80))
    page.goto("/sessions/s1")
    expect(page.locator("#parts > .part[data-lazy]")).to_have_count(0)
    page.evaluate("scrollTo(0, 1e6)")
    summary = page.locator(".is-subagent summary")

    summary.evaluate("(summary) => (summary.click(), scrollTo(0, 1e6))")

    expect(page.locator(".thread .is-reply")).to_be_attached()
    expect(summary).to_be_in_viewport()


def test_the_timeline_marks_the_turn_that_it_went_to(page, record):
    record(scenes.long(30))
    page.goto("/sessions/s1")

    page.locator(".timeline a", has_text="Step 17.").click()

    expect(page.locator(".is-current")).to_contain_text("Step 17.")
    expect(page.locator(".timeline [aria-current]")).to_contain_text("Step 17.")


def test_a_hit_among_a_diff_s_folded_lines_is_shown(page, record, store):
    old = "needle\n" + "hay\n" * 20
    main = Transcript()
    main.reply(tool_use("toolu_1", "Edit", file_path="a.txt", old_string=old, new_string=old + "b"))
    record(main)

    page.goto(f"/sessions/s1?q=needle&at={scenes.find(store, 'a.txt')}")

    expect(page.locator(".unchanged mark")).to_be_visible()
    assert_accessible(page)


def test_the_drawer_leaves_the_session_s_buttons_whole(page, record):
    record(*scenes.mending())
    page.set_viewport_size({"width": 1440, "height": 900})
    page.goto("/sessions/s1")

    page.locator("a.tokens").first.click()

    expect(page.locator("#inspector")).to_be_visible()
    buttons = page.locator(".session-actions").bounding_box()
    assert buttons["x"] + buttons["width"] <= page.locator("#inspector").bounding_box()["x"]
