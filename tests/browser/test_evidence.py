import httpx
from playwright.sync_api import expect

from provevi.api.erasing.sessions import SessionErasure
from provevi.api.verifying import memory
from provevi.demo.history import SECRET
from tests.browser.rig import HOSTILE, assert_accessible, assert_fits_a_phone
from tests.transcripts import Transcript, tool_use


def open_evidence(page):
    page.goto("/evidence")
    expect(page.locator(".awaited")).to_have_count(0)


def test_an_empty_store_says_what_to_do_next(page):
    open_evidence(page)
    expect(page.locator("#verification")).to_contain_text("Not verified yet")
    expect(page.locator("#anchors")).to_contain_text("provevi anchor add")
    expect(page.locator("#secrets")).to_contain_text("No secret was found")
    expect(page.locator("#erasures")).to_contain_text("Nothing has been erased")
    assert_accessible(page)


def test_verifying_is_remembered_and_later_entries_are_counted(page, record, store):
    record(Transcript().turn())
    open_evidence(page)
    page.get_by_role("button", name="Verify now").click()
    outcome = page.locator("#verification")
    expect(outcome).to_contain_text(f"{store.ledger.end()} entries verified")
    expect(outcome).to_contain_text("No entry has come since")
    record(Transcript("s2").turn())
    open_evidence(page)
    expect(outcome).to_contain_text("5 entries have come since")


def test_an_altered_entry_is_named(page, record, store):
    record(Transcript().turn())
    store.ledger.db.execute("UPDATE entries SET slot = 0 WHERE id = 3")
    open_evidence(page)
    page.get_by_role("button", name="Verify now").click()
    expect(page.locator("#verification")).to_contain_text("Altered")
    expect(page.locator("#verification").get_by_role("link", name="entry 3").first).to_be_visible()
    assert_accessible(page)


def test_another_site_cannot_start_a_check(origin, home):
    with httpx.Client(base_url=origin, trust_env=False, timeout=60) as client:
        client.get("/", params={"token": home.api_token})
        address, action = "/evidence/verification", {"Provevi-Action": "verify"}
        assert client.get(address).status_code == 405
        assert client.post(address).status_code == 403
        foreign = action | {"Origin": "http://127.0.0.1:1"}
        assert client.post(address, headers=foreign).status_code == 403
        assert memory.recall(home) is None
        assert client.post(address, headers=action).status_code == 204
        assert memory.recall(home).result.ok


def test_findings_secrets_and_erasures_stay_text(page, record, store, project):
    leak = Transcript(cwd=f"/code/{HOSTILE}")
    leak.prompt("Show it.")
    leak.reply(tool_use("t1", command=HOSTILE))
    leak.result("t1", f"KEY={SECRET}")
    leak.reply("Done.")
    record(leak, Transcript("s2").turn())
    with (project / "s1.jsonl").open("a") as file:
        file.write("{broken\n")
    record()
    SessionErasure(store, "s2", HOSTILE).carry_out()

    open_evidence(page)
    expect(page.locator("#audit")).to_contain_text("Record unreadable")
    expect(page.locator("#secrets")).to_contain_text("a model saw it")
    expect(page.locator("#erasures")).to_contain_text(HOSTILE)
    expect(page.locator("#flow")).to_contain_text("provevi setup --agent claude-code")
    assert_accessible(page)
    assert_fits_a_phone(page)
    page.locator("#secrets").get_by_role("link", name="output of Bash").click()
    expect(page.locator("#inspector")).to_contain_text("KEY=[REDACTED:stripe")
    assert SECRET not in page.content() and not page.locator("#injected").count()


def test_a_long_list_is_shown_bit_by_bit(page, record):
    keys = "\n".join(f"{SECRET}{number:02}" for number in range(11))
    record(Transcript().turn(output=keys))
    open_evidence(page)
    expect(page.locator("#secrets li")).to_have_count(8)
    page.locator("#secrets").get_by_role("button", name="Show more").click()
    expect(page.locator("#secrets li")).to_have_count(11)


def test_a_section_that_fails_says_so_and_can_be_tried_again(page, faults):
    page.route("**/evidence/audit", lambda route: route.abort(), times=1)
    open_evidence(page)
    expect(page.locator("#audit").get_by_role("alert")).to_contain_text("provevi up")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#audit")).to_contain_text("No findings")
    faults.forgive("ERR_FAILED")
