import io
import re
import shlex
import zipfile
from datetime import UTC, datetime, timedelta

import pytest

from provevi import limits
from provevi.api import documents
from provevi.api.erasing import secret
from provevi.documents import labels, outline
from provevi.index import nodes, transcript
from tests import feed
from tests.documents import scenes
from tests.genai import program
from tests.transcripts import Transcript, otlp_logs, tool_use
from tests.web.markup import Page


def rows(page):
    return [
        found["id"] for _, found in page.elements if found.get("class", "").startswith("row is")
    ]


def test_a_session_shows_its_conversation(owner, record, store):
    record(*scenes.mending())

    page = Page(owner.get("/sessions/s1"))

    for words in (
        "1.2k in · 34 out",
        "Bash pytest -q error",
        "Edit limits.py +2 −1",
        "2.5k context",
    ):
        assert words in page.text
    assert "1M tokens · $1.00" in page.text
    assert all(f"/activities/{row}" in page.addresses() for row in rows(page))


def test_two_agents_sessions_of_one_id_each_have_a_page_that_works(owner, record, store):
    record(*scenes.mending())
    program.send(store, program.chat(turn := program.agent(session="s1")), turn)

    offered = [each for each in Page(owner.get("/sessions/s1"), 400).addresses() if "s1" in each]

    assert sorted(offered) == ["/sessions/claude-code%3As1", "/sessions/otel%3Ashop%3As1"]
    pages = [Page(owner.get(each)) for each in sorted(offered)]
    assert ["pytest -q" in page.text for page in pages] == [True, False]
    for page in pages:
        own = [
            address
            for _, found in page.elements
            for address in map(found.get, ("href", "data-lazy", "data-parts", "data-renewed"))
            if address and "s1" in address and not address.startswith("/sessions/s1")
        ]
        assert len(own) > 5
        assert {owner.get(address).status_code for address in own} == {200}


def test_a_body_is_fetched_when_it_is_opened(owner, record, store):
    record(*scenes.mending())
    address = f"/bodies/s1/{scenes.find(store, '/code/app/limits.py')}"

    page, body = Page(owner.get("/sessions/s1")), owner.get(address).text

    assert address in page.values("div", "data-lazy") and "Updated." not in page.text
    assert re.search('<ins>.*changed">20<', body) and "Updated." in body


def test_each_activity_is_in_one_part_however_that_is_fetched(owner, record, store, monkeypatch):
    monkeypatch.setattr(outline, "MOST_ROWS", 3)
    main, child = scenes.mending()
    record(main.turn().turn(), child)
    versions = re.compile(r'id="part-(\w+)" data-version="(\w+)"')

    waiting, seen = versions.findall(owner.get("/transcripts/s1").text), []
    while waiting:
        response = owner.get("/parts/s1", params={"id": (part := waiting.pop())[0]})
        own, *inner = versions.findall(response.text)
        assert own == part
        waiting += inner
        seen += rows(Page(response))

    assert sorted(seen) == sorted(each.id for each in store.show("s1").activities)


def test_a_long_session_is_drawn_only_where_it_is_read(owner, record, store):
    record(scenes.long(60))
    at = scenes.find(store, "Step 50.")

    first, linked = Page(owner.get("/sessions/s1")), Page(owner.get(f"/sessions/s1?at={at}"))

    assert "Answer 0." in first.text and "Answer 50." not in first.text
    assert "Answer 50." in linked.text and "Answer 0." not in linked.text


@pytest.mark.parametrize(
    ("is_live", "step", "drawn"), [(False, None, 0), (False, 30, 30), (True, None, 59)]
)
def test_a_very_long_session_comes_with_only_the_turns_near_its_first_screen(
    owner, record, store, monkeypatch, is_live, step, drawn
):
    record(scenes.long(60, start=datetime.now(UTC) - timedelta(days=0 if is_live else 1)))
    address = "/sessions/s1" + (f"?at={scenes.find(store, f'Step {step}.')}" if step else "")
    parts = re.compile(r'id="part-\w+" data-version="\w+" data-period="[\d ]+"')
    whole = owner.get(address).text
    monkeypatch.setattr(transcript, "WHOLE_ACTIVITIES", 100)
    monkeypatch.setattr(transcript, "NEAR_ACTIVITIES", 20)

    first = owner.get(address).text

    assert f"Answer {drawn}." in first and 4 < len(parts.findall(first)) < 20
    assert set(parts.findall(first)) < set(parts.findall(whole))
    for said_of_the_whole in ("Timeline<span>", "</b> context", "Time in tools"):
        assert said_of_the_whole in whole and said_of_the_whole not in first
    assert "data-partial" in first and "data-partial" not in whole
    assert owner.get("/sessions/s1?at=0123456789abcdef").status_code == 404


def test_subagents_nested_beyond_reason_are_shown(owner, record, store):
    chain = [Transcript()]
    chain[0].prompt("Go down.")
    for number in range(200):
        chain.append(scenes.delegate(chain[-1], f"a{number}", f"Level {number}."))
    record(*chain)
    deepest = max(store.show("s1").activities[::-1], key=lambda activity: activity.depth)

    assert deepest.depth == limits.TREE_DEPTH
    assert deepest.id in rows(Page(owner.get(f"/sessions/s1?at={deepest.id}")))


def test_what_went_wrong_or_came_from_elsewhere_is_marked(owner, record):
    first = Transcript().turn()
    fork = first.fork("s2")
    fork.prompt("Try.")
    fork.reply(tool_use("toolu_1", command="false"), requestSessionId="s2")
    fork.result("toolu_1", "Exit code 1", error=True)
    fork.user("[Request interrupted by user]")
    fork.add("system", subtype="compact_boundary", compactMetadata={"trigger": "manual"})
    fork.prompt("Again.")
    fork.reply(tool_use("toolu_2", command="sleep 9"))
    record(first, fork)

    text = Page(owner.get("/sessions/s2")).text

    for mark in ("false error", "was interrupted", "Compaction manual", "sleep 9 unfinished"):
        assert mark in text
    assert text.count("inherited from s1") == 1


def test_an_approval_says_who_gave_it_and_is_never_guessed(record, store):
    record(Transcript().turn())
    call = store.show("s1").activities[2]

    call.details = {"decision": "denied", "decided_by": "person", "waited_ms": 61_000}
    assert labels.approval(call) == "denied by a person after 1m 01s"
    call.details = {"decision": "allowed", "decided_by": "unknown"}
    assert labels.approval(call) == ""


def test_an_unpriced_call_is_never_free(owner, record):
    session = Transcript()
    session.prompt("Hello.")
    session.reply("Hello.", model="some-local-model")
    record(session)

    text = Page(owner.get("/sessions/s1")).text

    assert "unpriced" in text and "$" not in text


def test_a_cleaned_activity_is_marked_and_its_part_changes(owner, store, record, tmp_path):
    record(Transcript().turn("It is Swordfish7Tango.").turn("Go on."))
    before = Page(owner.get("/transcripts/s1")).values("div", "data-version")
    (tmp_path / "secret").write_text("Swordfish7Tango")
    secret.in_file(store, tmp_path / "secret", "it leaked").carry_out()

    after = Page(owner.get("/transcripts/s1")).values("div", "data-version")

    assert owner.get("/sessions/s1").text.count("proved only from") == 1
    assert before[0] != after[0] and before[1] == after[1]


def test_hostile_text_stays_text(owner, record, store):
    record(*scenes.hostile())
    whole = set()

    for each in store.show("s1").activities:
        for address in (f"/sessions/s1?at={each.id}", f"/bodies/s1/{each.id}"):
            (page := Page(owner.get(address))).assert_inert()
            whole |= {link for link in page.addresses() if link.startswith("/texts/")}

    (text,) = map(owner.get, whole)
    assert text.text == scenes.HOSTILE * 100
    assert text.headers["Content-Type"].startswith("text/plain")


def test_the_resume_command_is_safe_to_paste(record, store):
    folder = "/code/it's $(here); x"
    record(Transcript(cwd=folder).turn(), Transcript("--yolo").turn())

    command = documents.transcript(store, "s1").resume_command

    assert shlex.split(command) == ["cd", folder, "&&", "claude", "--resume", "s1"]
    assert documents.transcript(store, "--yolo").resume_command is None


def test_a_session_is_downloaded_in_each_form(owner, record):
    record(Transcript().turn())

    for format, suffix in documents.SUFFIXES.items():
        response = owner.get("/exports/last", params={"format": format})
        assert "There is one." in response.text
        assert (
            response.headers["Content-Disposition"] == f'attachment; filename="session-s1{suffix}"'
        )
    assert "There is one." not in owner.get("/exports/s1?content=omit").text
    assert zipfile.ZipFile(io.BytesIO(owner.get("/bundles/s1").content)).testzip() is None


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/sessions/s1?at=other", 404),
        ("/parts/s1?at=other", 404),
        ("/parts/s1?" + "id=a&" * 13, 413),
        ("/bodies/s1/" + "f" * 16, 404),
        ("/bodies/s1/" + "1" * 16, 404),
        ("/texts/s1/other/output", 404),
        ("/exports/s1?format=pdf", 400),
        ("/bundles/other", 404),
    ],
)
def test_a_wrong_address_is_refused(owner, record, path, status):
    record(Transcript().turn())

    assert owner.get(path).status_code == status


def test_a_follower_gets_the_parts_from_its_last_one_on(owner, record, store):
    record(scenes.long(8))

    page = Page(owner.get("/parts/s1", params={"since": scenes.find(store, "Step 3.")}))

    assert re.findall(r"Step (\d)", page.text) == ["5", "6", "7"]
    assert len([name for name in page.values("div", "id") if name.startswith("part-")]) == 5


@pytest.mark.parametrize(
    ("purpose", "is_side_call"),
    [("repl_main_thread", False), ("sdk", False), ("generate_session_title", True)],
)
def test_a_purpose_makes_a_side_call_only_if_the_agent_means_that(
    owner, record, store, purpose, is_side_call
):
    main = Transcript().turn().turn()
    record(main)
    requests = {line["requestId"] for line in main.lines if "requestId" in line}
    told = {"event.name": "api_request", "query_source": purpose}
    feed.otlp(store, otlp_logs(*(told | {"request_id": each} for each in sorted(requests))))

    for address in ("/sessions/s1", "/exports/s1?format=html"):
        markup = owner.get(address).text
        assert ("Side call" in markup) == is_side_call
        assert ('class="row is-reply' in markup) != is_side_call
        assert ('<section class="context">' in markup) != is_side_call


def test_a_part_costs_only_its_period_and_misses_nothing_by_that(owner, record, monkeypatch):
    main = scenes.long(20)
    child = scenes.delegate(main, "a1", "Review it.")
    child.clock += timedelta(minutes=5)  # It goes on in the background, past later turns.
    child.reply("A late finding.")
    record(main.turn().turn(), child)
    named = re.compile(r'id="part-(\w+)" data-version="\w+" data-period="([\d ]+)"')
    load, loaded = nodes.load, []
    waiting, text = named.findall(owner.get("/transcripts/s1").text), ""
    monkeypatch.setattr(nodes, "load", lambda *a, **k: loaded.append(load(*a, **k)) or loaded[-1])

    while waiting:
        part, period = waiting.pop()
        whole = owner.get("/parts/s1", params={"id": part}).text
        assert owner.get("/parts/s1", params={"id": part, "period": period}).text == whole
        assert len(loaded[-1]) < 20 < len(loaded[-2])
        waiting += named.findall(whole)[1:]
        text += whole

    assert "A late finding." in text


def test_a_session_of_only_a_subagent_is_titled_by_its_task(owner, record):
    child = Transcript(agent_id="a1")
    child.prompt("Review the parser.")
    child.reply("It is sound.")
    record(child)

    markup = owner.get("/sessions/s1").text

    assert "<title>Review the parser. · provevi" in markup
    assert re.search(r'is-subagent"[^>]*>\s*<details open>', markup)


def test_a_diff_folds_what_is_far_from_its_changes(owner, record, store):
    old = [f"line {number}" for number in range(40)]
    new = [*old[:10], "first", *old[10:19], "second", *old[19:]]
    edit = {"old_string": "\n".join(old), "new_string": "\n".join(new)}
    main = Transcript()
    main.reply(tool_use("toolu_1", "Edit", file_path="/code/app/a.txt", **edit))
    record(main)

    body = owner.get(f"/bodies/s1/{scenes.find(store, '/code/app/a.txt')}").text

    assert re.findall(r"(\d+) unchanged lines", body) == ["7", "18"]
    assert re.findall(r"line \d+", body) == old
    shown = re.sub(r"(?s)<details.*?</details>", "", body)
    assert re.findall(r"line \d+", shown) == old[7:22]
