"""One history in both engines gives the same answers."""

import json
import random
import re
import shutil
from typing import get_args

import pytest
from msgspec import to_builtins
from msgspec.structs import replace

from benchmarks.history import HISTORIES
from provevi.api import (
    activity,
    approvals,
    audit,
    context,
    documents,
    importing,
    searching,
    secrets,
)
from provevi.api.erasing.sessions import Pruning, SessionErasure
from provevi.api.serving import Memory, Served
from provevi.api.telemetry import telemetry
from provevi.api.verifying import verifying
from provevi.errors import ProveviError
from provevi.model.search import Query
from provevi.model.telemetry import TelemetryFilters
from provevi.model.views import Filters, Grouping
from tests import feed, histories
from tests.codex_scene import improvised
from tests.transcripts import Transcript, tool_use

ODD = "a\0b\1c\1\1 É%_'\\ 😀"
PERIOD = Filters(since="2026-09-01T10:00:07Z", until="2026-09-03T11:07:00Z")


@pytest.fixture
def both(local, store):
    """With one secret, so that their fingerprints agree."""
    local.home.secret.write_bytes(store.home.secret.read_bytes())
    return local, store


def same(stores, question, *arguments, **options):
    def answer(store):
        try:
            found = question(store, *arguments, **options)
            return to_builtins(list(found) if hasattr(found, "__next__") else found)
        except ProveviError as error:
            return repr(error)

    expected, found = map(answer, stores)
    assert found == expected, (question, arguments, options)
    return expected


def _inspection(store, name):
    """Headers differ, as each store salts its own."""
    return replace(found := activity.activity(store, name), entries=[e.seq for e in found.entries])


def ask_everything(stores):
    kind = type(stores[0])
    for filters in (Filters(), PERIOD, Filters(model=histories.HAIKU), Filters(agent="codex")):
        same(stores, kind.sessions, filters)
        same(stores, approvals.approvals, filters)
        same(stores, approvals.approvals, filters, tool="BASH", limit=7)
        same(stores, secrets.secrets, filters)
        for by in get_args(Grouping):
            same(stores, kind.usage, filters, by)
        for query in (
            *map(Query, ("the", "parser 17", "arse", "Test", "b c", ODD)),
            Query("re(turn|ad)", regex=True),
            Query("e", order="recency", tool="bash"),
            Query("", error=True),
            Query("", kind="turn"),
            Query("", file="app.py"),
        ):
            same(stores, searching.search, query, filters, 12)
    same(stores, lambda store: Served(store, Memory()).choices())
    same(stores, kind.live_sessions)
    same(stores, importing.unread_entries)
    same(stores, audit.audit)
    for service in (None, "claude-code"):
        same(stores, telemetry.telemetry, TelemetryFilters(service=service), 9)
    for name in ["last", "s", *(each.id for each in stores[0].sessions().sessions)]:
        tree = same(stores, kind.show, name, content=True)
        same(stores, context.context, name)
        same(stores, documents.export, "jsonl", Filters(session=name), "redact")
        for each in tree["activities"][:2] if isinstance(tree, dict) else ():
            same(stores, _inspection, each["id"])
    for store in stores:
        found = verifying.verify(store, deep=True)
        assert found.ok, found


def test_every_query_has_the_same_answer(both, tmp_path, monkeypatch):
    now_ns = feed.now_ms() * 1_000_000
    monkeypatch.setattr("time.time_ns", lambda: now_ns)
    HISTORIES["mixed"](generated := tmp_path / "generated", 2_000_000, seed=3)
    odd, leak = Transcript(f"s{ODD}", f"/code/{ODD}"), Transcript("leak")
    odd.prompt(ODD)
    odd.reply(tool_use("t", ODD, file_path=ODD), tool_use("u", "Write", file_path=ODD), model=ODD)
    odd.add("of no known type")
    leak.turn("Use ghp_" + "aB3dE5gH7jK9" * 3, "ghp_" + "zY8xW6vU4tS2" * 3)
    cased = [Transcript(name).turn() for name in ("Zed", "apple", "_x", "Émile", "é")]
    written = (*histories.two_projects(), histories.hostile("<b>\"'"), leak, *cased)
    _write_escaped(generated / "odd.jsonl", odd)
    for store in both:
        importing.import_files(store, [generated])
        feed.files(store, tmp_path / "written", *written)
        shutil.rmtree(tmp_path / "scene", ignore_errors=True)
        scene = improvised(random.Random(5))
        scene.feed(store, tmp_path / "scene")
    assert f"s{ODD}" in {each.id for each in both[1].sessions().sessions}
    ask_everything(both)
    for store in both:
        assert SessionErasure(store, "s2", "why").carry_out().erased
        Pruning(store, "2026-08-15").carry_out()
    ask_everything(both)


def _write_escaped(path, transcript):
    path.write_text("".join(json.dumps(line) + "\n" for line in transcript.lines))
    return path


def test_half_a_character_and_a_huge_number_fare_alike(both, tmp_path):
    half, huge = Transcript("half"), Transcript("huge")
    half.prompt("a \ud83d b")
    half.reply(tool_use("t", "x\ud83d", file_path="/\udc00"), model="m\ud83d")
    half.add("custom-title", customTitle="\ud83d")
    huge.turn().reply("Many.", used={"input_tokens": 1 << 64, "output_tokens": 1})
    paths = [_write_escaped(tmp_path / f"{each.session}.jsonl", each) for each in (half, huge)]
    for store in both:
        importing.import_files(store, paths)
    assert len(same(both, type(both[0]).sessions)["sessions"]) == 2
    same(both, importing.unread_entries)
    same(both, searching.search, Query("a \ud83d"))


def test_search_has_the_same_hits_for_any_text(both, tmp_path):
    chance = random.Random(7)
    many = " ".join(chance.randbytes(6).hex() for _ in range(150_000))
    long, longer = chance.randbytes(1500).hex(), "éa" * 20_000
    outputs = {
        "nul": "before\0after \0\0 end",
        "cjk": "解析器はカンマを落とす 파서가 쉼표를",
        "huge": f"opening {many} closing",
        "long": f"{long} {long[:150]}",
        "longer": f"x{longer} tail",
        "cases": "İstanbul STRASSE Straße ǅ ΣΊΣΥΦΟΣ e\u0301té",
        "inside": "reopening enclosing",
    }
    filler = Transcript("filler")
    for number in range(80):  # Enough texts that the vocabulary is used.
        filler.turn(f"Task {number}", f"out {number}", f"Done {number}")
    sessions = [Transcript(name).turn(output=text) for name, text in outputs.items()]
    for store in both:
        feed.files(store, tmp_path, filler, *sessions)
    for words, expected in {
        "before\0after": "nul",
        "after": "nul",
        "カンマ": "cjk",
        "쉼표": "cjk",
        "opening closing": "huge",
        f"{many[:12]} {many[-12:]}": "huge",
        long[:100]: "long",
        long[:101]: "long",
        long[:400]: "long",
        long[2500:2600]: "long",
        "éaéaé": "longer",
        "σίσυφος": "cases",
        "straße": "cases",
    }.items():
        hits = same(both, searching.search, Query(words))["hits"]
        assert [hit["session"] for hit in hits] == [expected], words[:20]
    for words in ("Pening", long[:99] + "z" * 9, "été", "istanbul", "\0", "'", "a:* | !b"):
        same(both, searching.search, Query(words))
        same(both, searching.search, Query(re.escape(words) + "|closing", regex=True))
    assert verifying.verify(both[1], deep=True).ok
