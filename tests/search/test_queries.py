import random
import re
from datetime import timedelta

import pytest
import re2

from provevi.api.searching import search
from provevi.errors import WrongCall
from provevi.index.search import proposals, scope
from provevi.index.search import search as index_search
from provevi.index.search.matching import Pattern, Terms, terms_of
from provevi.model.search import Query
from provevi.model.views import Filters
from tests import feed
from tests.transcripts import START, Transcript, tool_use


@pytest.fixture(autouse=True)
def through_the_vocabulary(monkeypatch):
    monkeypatch.setattr(scope, "FEW_TEXTS", 1)


def prompts(store, folder, *texts):
    transcript = Transcript()
    for text in texts:
        transcript.prompt(text)
    feed.files(store, folder, transcript)


def snippets(store, *query, limit=20, **parts):
    return [hit.snippet for hit in search(store, Query(*query, **parts), limit=limit).hits]


def marked(found):
    return [found.snippet[start:end] for start, end in found.marks]


@pytest.mark.parametrize(
    ("query", "terms"),
    [
        ('a "b  c" d', ["a", "b c", "d"]),
        ('"', ['"']),
        ('"" " "', ['""', '"', '"']),
        ('"a b', ['"a', "b"]),
        ('x="a b"', ['x="a', 'b"']),
        ('"name": 1', ['"name":', "1"]),
    ],
)
def test_only_quotes_around_whole_words_make_a_phrase(query, terms):
    assert terms_of(query) == terms


def test_a_phrase_needs_its_words_side_by_side(store, tmp_path):
    prompts(store, tmp_path, "the Retry\n  count", "count each retry", "retry-count")
    (hit,) = search(store, Query('"retry count"')).hits
    assert marked(hit) == ["Retry count"]
    assert len(snippets(store, "retry count")) == 3
    assert snippets(store, '"etry cou" the') == ["the Retry count"]


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        (r"E\d{3}\b", ["E404", "E500"]),
        (r"^second$", ["second"]),
        (r"e404", []),
        (r"(?i)e404", ["E404"]),
        (r"olicy|absent", ["olicy"]),
        (r"設.", ["設定"]),
        (r"colou?r", ["color"]),
        (r"(a+)+$", []),
    ],
)
def test_patterns(store, tmp_path, pattern, found):
    texts = "é E404 and E500", "first\nsecond\nthird", "RetryPolicy", "この設定 color"
    prompts(store, tmp_path, *texts, "a" * 5000 + "!")
    hits = search(store, Query(pattern, regex=True)).hits
    assert [part for hit in hits for part in marked(hit)] == found


@pytest.mark.parametrize(
    ("query", "why"),
    [
        (Query("(a", regex=True), r"missing \): \(a"),
        (Query("(?<=a)b", regex=True), "look-around"),
        (Query("x" * 1001, regex=True), "1 to 1000"),
        (Query(" "), "needs a filter"),
        (Query("a", kind="tool"), "one of turn, "),
    ],
)
def test_a_wrong_query_is_refused_with_the_cause(store, query, why):
    with pytest.raises(WrongCall, match=why):
        search(store, query)


def test_every_match_of_a_pattern_holds_the_literals_of_one_branch():
    chance, options, matched = random.Random(7), re2.Options(), 0
    options.log_errors = False
    parts = ["abc", "bca", "a", "*", "?", "+", "|", "(", ")", "(?i)", "(?:", "{0}", "{0,2}", "{"]
    parts += ["[", "]", "[]abc]", "[^]|]", "[[:alpha:]]", r"\Q", r"\E", r"\x61", r"\141", r"\pL"]
    parts += [r"\p{Latin}", r"\|", r"\(", ".", "(?P<abc>", "^"]
    texts = ["".join(chance.choices("abc|(", k=chance.randrange(9))) for _ in range(40)]
    texts += ["", "ab", "bc", "abc", "bca", "abcbca", "aabc", "abca"]
    for _ in range(4000):
        pattern = "".join(chance.choices(parts, [9, 9, *[1] * (len(parts) - 2)], k=4))
        try:
            regex = re2.compile(pattern, options)
        except re2.error:
            continue
        branches = proposals.literals(pattern)
        for text in filter(regex.search, texts):
            matched += 1
            assert any(all(each in text for each in branch) for branch in branches), pattern
    assert matched > 1000


@pytest.mark.parametrize("matcher", [Terms(["needle"]), Pattern("needle")])
@pytest.mark.parametrize(
    ("before", "shown"),
    [
        ("haystack " * 20, "…" + "haystack " * 6),
        ("haystack/" * 20, "…" + "haystack/" * 6),
        ("hay/stack " * 20, "…" + "hay/stack " * 6),
        ("x" * 200, "…" + "x" * 60),
    ],
)
def test_a_snippet_starts_with_a_whole_word_if_it_can(matcher, before, shown):
    found = matcher.find(f"{before}needle")

    assert found.snippet == f"{shown}needle" and marked(found) == ["needle"]


def test_marks_cover_what_matched_whatever_the_spacing():
    chance = random.Random(3)
    for _ in range(300):
        text = "".join(chance.choices(["é", " ", "\n\n", "😀", "ab", "x"], k=chance.randrange(300)))
        for matcher in (Terms(["ab"]), Pattern("ab")):
            found = matcher.find(text)
            assert bool(found) == ("ab" in text)
            if found:
                assert marked(found)[0] == "ab"
                assert set(marked(found)) <= {"ab", "a"}  # The snippet may end inside one.


@pytest.fixture
def work(store, tmp_path):
    transcript = Transcript()
    transcript.prompt("Fix the parser")
    transcript.reply(tool_use("t1", "Read", file_path="/code/app/src/parser.py"))
    transcript.result("t1", "def parser(): ...")
    transcript.reply(tool_use("t2", command="pytest"))
    transcript.result("t2", "FAILED parser", error=True)
    transcript.reply("The parser is broken.")
    feed.files(store, tmp_path, transcript)
    return transcript


@pytest.mark.parametrize(
    ("parts", "found"),
    [
        ({"text": "parser", "kind": "tool_call"}, [("Read", "input"), ("Bash", "output")]),
        ({"text": "parser", "field": "output"}, [("Bash", "output"), ("Read", "output")]),
        ({"text": "parser", "tool": "bash"}, [("Bash", "output")]),
        ({"text": "parser", "error": True}, [("Bash", "output")]),
        ({"text": "def", "file": "parser.py"}, [("Read", "output")]),
        ({"text": "pytest", "file": "parser.py"}, []),
        ({"text": "pa.ser", "regex": True, "kind": "turn"}, [("prompt", "prompt")]),
        ({"error": True}, [("Bash", None)]),
        ({"error": True, "field": "output"}, [("Bash", "output")]),
        ({"kind": "tool_call"}, [("Bash", None), ("Read", None)]),
        ({"file": "/code/app/src/parser.py"}, [("Read", None)]),
        ({"file": "absent.py"}, []),
        ({"text": "\udcff", "tool": "\udcff", "file": "\udcff"}, []),
    ],
)
def test_filters_with_and_without_words(store, work, parts, found):
    assert [(hit.name, hit.field) for hit in search(store, Query(**parts)).hits] == found


def test_what_a_fork_inherited_is_listed_once_and_also_for_the_fork_alone(store, work, tmp_path):
    feed.files(store, tmp_path, work.fork("s2").turn())
    failed = Query(error=True)
    assert [hit.session for hit in search(store, failed).hits] == ["s1"]
    assert [hit.session for hit in search(store, failed, Filters(session="s2")).hits] == ["s2"]


def test_scores_fall_in_either_order(store, work):
    for order, first in (("relevance", "prompt"), ("recency", "answer")):
        hits = search(store, Query("parser", order=order)).hits
        assert hits[0].field == first
        assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert [hit.at for hit in hits] == sorted((hit.at for hit in hits), reverse=True)


@pytest.mark.parametrize("helpers", ["none", "working", "broken"])
def test_a_sweep_finds_the_best_whatever_its_batches(store, tmp_path, monkeypatch, helpers):
    monkeypatch.setattr(index_search, "SWEEP_TEXTS", 10)
    spare = int(helpers != "none" and store.home.is_local)
    monkeypatch.setattr("provevi.ledger.helpers.spare_cores", lambda home: spare)
    if helpers == "broken":
        monkeypatch.setattr("sys.executable", "false")
    chance, transcript = random.Random(5), Transcript(start=START - timedelta(days=1))
    rows = [[f"{n} v{chance.randrange(15)}." for _ in range(2)] for n in range(60)]
    for prompt, output in rows:
        transcript.turn(f"p{prompt}", f"o{output}")
    feed.files(store, tmp_path, transcript)
    newest = rows[::-1]
    texts = [f"p{row[0]}" for row in newest] + [f"o{row[1]}" for row in newest]
    expected = [text for text in texts if re.search(r"v[37]\.", text)]
    for limit in (3, 12):
        assert snippets(store, r"v[37]\.", True, limit=limit) == expected[:limit]


def test_the_command_takes_an_argument_with_spaces_as_a_phrase(cli, store, work):
    (hit,) = cli.json("search", "parser is")["hits"]
    assert hit["activity"] in cli("search", "parser is").stdout
    assert "may stand apart" in cli("search", "broken parser").stdout
    assert cli.json("search", "broken", "parser")["hits"][0]["activity"] == hit["activity"]
    assert "Bash error" in cli("search", "--error").stdout


def test_a_subagents_prompt_ranks_by_its_time(store, tmp_path):
    main, child = Transcript(), Transcript(start=START + timedelta(hours=1), agent_id="a1")
    for number in range(60):
        main.prompt(f"Mend the parser {number}")
    child.prompt("Mend the parser last")
    feed.files(store, tmp_path, main, child)

    assert snippets(store, "parser", limit=1) == ["Mend the parser last"]
