import pytest

from provevi.errors import WrongCall
from provevi.model.views import Filters
from tests import feed
from tests.transcripts import Transcript, tool_use

TEXTS = [
    "Raise the retry-count in app.py",
    "retry and count the app py files",
    "この設定ファイルを直して",
    "定設 is the other way round",
    'He said "yes" NEAR(a b) AND col:umn*',
    "getDefaultRetryPolicy fails in Ünïcode ПРИВЕТ",
    "RetryPolicy alone",
]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("retry-count", [0]),
        ("APP.PY", [0]),
        ("設定", [2]),
        ("直", [2]),
        ('"', [4]),
        ("NEAR(a", [4]),
        ("col:umn*", [4]),
        ("retry count", [1, 0]),
        ("count in", [0]),
        ("Rais", [0]),
        ("RetryPolicy", [6, 5]),
        ("defaultretry", [5]),
        ("ünïcode привет", [5]),
        ("absent", []),
        ("retry absent", []),
    ],
)
def test_queries_are_literal(store, tmp_path, query, found):
    transcript = Transcript()
    for text in TEXTS:
        transcript.prompt(text)
    feed.files(store, tmp_path, transcript)
    assert [TEXTS.index(hit.snippet) for hit in feed.search(store, query).hits] == found


def test_every_kind_of_text_is_found_and_a_persons_words_come_first(store, tmp_path):
    transcript = Transcript()
    transcript.prompt("a needle")
    transcript.reply(
        {"type": "thinking", "thinking": "needle?"}, tool_use("t1", command="x\nneedle")
    )
    transcript.reply(tool_use("t2"))
    transcript.result("t2", "hay " * 50_000 + "\x1b[31mneedle\x1b[0m")
    transcript.reply("The needle.")
    feed.files(store, tmp_path, transcript)
    hits = feed.search(store, "needle").hits
    assert [hit.field for hit in hits] == ["prompt", "answer", "input", "thinking", "output"]
    assert {hit.snippet[slice(*hit.marks[0])] for hit in hits} == {"needle"}
    assert feed.search(store, "needle", limit=4).more
    assert feed.search(store, "needle", Filters(until="2026-01-01")).hits == []


def test_an_output_whose_call_is_in_no_record_is_found_but_not_counted(store, tmp_path):
    transcript = Transcript()
    transcript.result("t1", "stray")
    feed.files(store, tmp_path, transcript)
    assert [hit.name for hit in feed.search(store, "stray").hits] == ["unlinked_text"]
    assert feed.totals(store).tool_calls == 0


@pytest.mark.parametrize("query", ["", "  ", "x" * 1001])
def test_an_empty_or_endless_query_is_refused(store, query):
    with pytest.raises(WrongCall, match="1 to 1000"):
        feed.search(store, query)
