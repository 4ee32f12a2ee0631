import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser
from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provevi.api.erasing import secret
from provevi.api.importing import import_files
from provevi.model.views import Activity
from provevi.web import outline, pages
from provevi.web.excerpts import excerpt
from tests.transcripts import START, Transcript, encode, tool_use, usage

HOSTILE = "\"'></pre></title><script>x</script><img src=//site.example onerror=x>{{7*7}}&lt;?#"


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        assert response.status_code == 200, response.text
        self.elements, self._texts = [], []
        self.feed(response.text)
        self.text = " ".join(" ".join(self._texts).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self._texts.append(data)

    def values(self, wanted, name):
        return [found[name] for tag, found in self.elements if tag == wanted and name in found]


def delegate(parent, name, task, model="claude-haiku-4-5-20251001"):
    """Return the transcript of a subagent that `parent` starts and waits for."""
    parent.reply(tool_use(f"toolu_{name}", "Agent", description=task, prompt=task))
    child = Transcript(parent.session, parent.cwd, parent.clock, agent_id=name)
    child.prompt(task)
    child.reply("Reviewed.", model=model, used=usage(1_000_000, 0))
    parent.result(f"toolu_{name}", "Reviewed.", toolUseResult={"agentId": name})
    return child


def test_an_empty_store_says_what_to_do(owner):
    assert "provevi import" in Page(owner.get("/")).text
    assert "No session matches" in Page(owner.get("/?project=other")).text


def test_the_list_shows_each_session_and_which_is_live(owner, record):
    old, live = Transcript(), Transcript("s2", "/code/site", datetime.now(UTC))
    old.prompt("Old work.")
    old.reply("Done.", used=usage(1_000_000, 0))
    live.prompt("New work.")
    record(old, live)

    page = Page(owner.get("/"))

    assert "working New work. site claude-code just now" in page.text
    assert "Old work. app claude-code 2026-09-01 1 1M" in page.text
    assert "Old work." not in Page(owner.get("/?project=site")).text


def test_the_list_is_paged_within_its_filter(owner, record, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_SESSIONS", 2)
    record(*(Transcript(f"s{n}", start=START + timedelta(hours=n)).turn() for n in range(5)))

    found = [Page(owner.get(f"/?project=app&page={n}")).values("a", "href") for n in (1, 2, 99)]

    assert [re.findall(r"/sessions/s(\d)", " ".join(links)) for links in found] == [
        ["4", "3"],
        ["2", "1"],
        ["0"],
    ]
    assert "/?page=2&project=app" in found[0]


def test_a_session_shows_each_activity_and_what_backs_it(owner, record, store):
    main = Transcript().turn("List the files.", "app.py", "There is one.")
    main.prompt("Get a review.")
    record(main, delegate(main, "a1", "Review it."))

    page = Page(owner.get("/sessions/s1"))

    assert page.values("details", "id") == [each.id for each in store.show("s1").activities]
    assert not page.values("details", "open")
    assert "command ls output app.py" in page.text and "There is one." in page.text
    assert "Review it. 1M tok $1.00" in page.text
    assert "by file · ledger entries 2, 3" in page.text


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

    for mark in ("false error", "interrupted", "Compaction manual", "sleep 9 unfinished"):
        assert mark in text
    assert "Done and paid for in s1" in text


def test_an_unpriced_call_is_never_free(owner, record):
    session = Transcript()
    session.prompt("Hello.")
    session.reply("Hello.", model="some-local-model")
    record(session)

    for path in ("/", "/sessions/s1"):
        text = Page(owner.get(path)).text
        assert "unpriced" in text and "$" not in text


def test_hostile_text_stays_text(owner, store, tmp_path):
    session = Transcript(f"id/{HOSTILE}", cwd=f"/code/{HOSTILE}")
    session.prompt(HOSTILE + "\u202e\x1b[31m")
    session.reply(
        {"type": "thinking", "thinking": HOSTILE},
        HOSTILE,
        tool_use(HOSTILE, HOSTILE, command=HOSTILE, **{HOSTILE: [HOSTILE]}),
        model=HOSTILE,
    )
    session.result(HOSTILE, HOSTILE * 100, error=True)
    child = delegate(session, HOSTILE, HOSTILE, HOSTILE)
    session.add("system", subtype="api_error", error={"formatted": HOSTILE})
    session.add("system", subtype="compact_boundary", compactMetadata={"trigger": HOSTILE})
    session.user(HOSTILE, isCompactSummary=True)
    session.add("custom-title", customTitle=HOSTILE)
    lines = [*session.lines, *child.lines]
    marked = (line | {"gitBranch": HOSTILE, "version": HOSTILE} for line in lines)
    (tmp_path / "hostile.jsonl").write_bytes(encode(marked))
    import_files(store, [tmp_path / "hostile.jsonl"])

    listed = Page(owner.get("/"))
    (address,) = (link for link in listed.values("a", "href") if link.startswith("/sessions/"))
    shown = Page(owner.get(address))
    filtered = Page(owner.get("/", params={"project": HOSTILE}))

    assert not {"\u202e", "\x1b"} & set(shown.text)
    for page in (listed, shown, filtered):
        assert HOSTILE in page.text
        assert page.values("script", "src") == ["/static/times.js"]
        for tag, attributes in page.elements:
            assert not any(name == "style" or name.startswith("on") for name in attributes)
            assert tag != "script" or "src" in attributes
            assert re.match("/(?!/)", attributes.get("href") or attributes.get("src") or "/")
    (whole,) = (owner.get(link) for link in shown.values("a", "href") if "/texts/" in link)
    assert whole.text == HOSTILE * 100 and whole.headers["Content-Type"].startswith("text/plain")
    assert "<script>x" not in owner.get("/", params={"since": HOSTILE}).text


def test_a_long_session_is_paged_and_a_link_finds_its_page(owner, record, store, monkeypatch):
    monkeypatch.setattr(outline, "PAGE_ACTIVITIES", 10)
    session = Transcript()
    for number in range(5):
        session.turn(f"Step {number}.", f"output {number} " + "x" * 100_000)
    record(session)
    ids = [activity.id for activity in store.show("s1").activities]

    found = [Page(owner.get(f"/sessions/s1?page={number}")) for number in (1, 2, 3)]
    linked = Page(owner.get(f"/sessions/s1?at={ids[-2]}"))

    assert [page.values("details", "id") for page in found] == [ids[:8], ids[8:16], ids[16:]]
    assert "output 2" in found[1].text and len(found[1].text) < 12_000
    assert "Page 3 of 3" in linked.text and len(linked.values("details", "open")) == 1


def test_subagents_nested_beyond_reason_are_shown(owner, record, store):
    chain = [Transcript()]
    chain[0].prompt("Go down.")
    for number in range(200):
        chain.append(delegate(chain[-1], f"a{number}", f"Level {number}."))
    record(*chain)
    deepest = max(store.show("s1").activities, key=lambda activity: activity.depth)

    page = Page(owner.get(f"/sessions/s1?at={deepest.id}"))

    assert deepest.depth > 400 and deepest.id in page.values("details", "id")
    assert "continued" in page.text


@given(st.lists(st.integers(-3, 1), max_size=80), st.integers(2, 30))
def test_every_activity_is_on_exactly_one_page(monkeypatch, steps, size):
    monkeypatch.setattr(outline, "PAGE_ACTIVITIES", size)
    monkeypatch.setattr(outline, "DEEPEST", 3)
    blank = dict.fromkeys(Activity.__struct_fields__)
    depths = accumulate(steps, lambda depth, step: max(0, depth + step), initial=0)
    every = [Activity(**blank | {"id": f"{n:03}", "depth": d}) for n, d in enumerate(depths)]

    count = outline.outline(every, 1, None).pages
    found = [list(outline.outline(every, n + 1, None).activities()) for n in range(count)]

    assert [each for page in found for each in sorted(page, key=lambda a: a.id)] == every
    assert max(map(len, found)) <= size


@pytest.mark.parametrize("text", ["not json", "[1]", "{}", '{"a":' * 5000, '{"a":"\\ud800"}'])
def test_input_that_is_not_plain_arguments_is_shown_as_it_is(text):
    assert excerpt("input", text).parts == [("input", text[:4000])]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/sessions/other", 404),
        ("/sessions/s1?at=other", 404),
        ("/texts/s1/other/output", 404),
        ("/static/other.css", 404),
        ("/sessions/s1?page=0", 400),
    ],
)
def test_a_wrong_address_leads_back(owner, record, path, status):
    record(Transcript().turn())

    response = owner.get(path)

    assert response.status_code == status and "Show all sessions" in response.text


def test_templates_are_not_loaded_until_a_page_is():
    code = "import sys, provevi.web.app; assert 'jinja2' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_cleaned_activity_is_marked(owner, store, record, tmp_path):
    record(Transcript().turn("It is Swordfish7Tango.").turn("Go on."))
    (tmp_path / "secret").write_text("Swordfish7Tango")
    secret.in_file(store, tmp_path / "secret", "it leaked").carry_out()

    page = owner.get("/sessions/s1").text
    assert page.count('class="badge replaced"') == page.count("proved only from") == 1
