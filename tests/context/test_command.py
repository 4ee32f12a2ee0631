"""Which call is meant, and what the command prints."""

import json
from itertools import pairwise

import pytest

from provevi.api.context import context
from provevi.errors import NotFound, WrongCall
from provevi.index import claims
from tests import feed
from tests.context.sender import Sender, calls
from tests.transcripts import Transcript, tool_use

HOSTILE = "\x1b]0;title\x07 \x9b2J [bold]text[/bold] \u202e"


@pytest.fixture
def file(store, tmp_path):
    made = Sender().ask(HOSTILE).answer(tool_use("t1")).tell("t1", HOSTILE).answer("Seen.")
    feed.files(store, tmp_path, made.ask("Thanks.").answer("Welcome."))
    return made


def test_each_activity_stands_for_a_call(store, file):
    turn, first, tool, second, _, third = (each.id for each in store.show("s1").activities)
    meant = {turn: second, tool: first, first[:9].upper(): first, "s1": third, "last": third}
    assert {name: context(store, name).activity for name in meant} == meant
    assert (context(store, first).chosen, context(store, tool).chosen) == (
        None,
        "the call that asked for that tool",
    )


def test_an_id_that_has_become_an_alias_still_finds_its_activity(store, file):
    former = claims.identify("claude-code", "sent:s1-request-0")
    assert context(store, f"{former:016x}").activity == calls(store)[0]


@pytest.mark.parametrize("name", ["", "ffff", "0" * 17, "%", "s2", "\udcff"])
def test_an_unknown_name(store, file, name):
    with pytest.raises(NotFound, match="No activity or session starts with"):
        context(store, name)


def test_an_ambiguous_prefix_gets_its_candidates(store, tmp_path):
    feed.files(store, tmp_path, Transcript().turn().turn().turn())
    ids = sorted(each.id for each in store.show("s1").activities)
    first, second = next((a, b) for a, b in pairwise(ids) if a[0] == b[0])
    with pytest.raises(WrongCall, match=f"{first} .*{second} "):
        context(store, first[0])
    feed.files(store, tmp_path, Transcript(f"{first[:8]}-session").turn())
    with pytest.raises(WrongCall, match=rf"-session \(session\), {first} "):
        context(store, first[:8])


def test_nothing_is_left_of_an_erased_session(cli, store, file):
    call = calls(store)[0]
    cli("erase", "--session", "s1", "--reason", "asked to", "--yes")
    with pytest.raises(NotFound, match="was erased"):
        context(store, "s1")
    with pytest.raises(NotFound, match="No activity or session"):
        context(store, call)


def test_the_views(cli, file):
    shown = cli("context").stdout
    assert "Rebuilt" in shown
    assert "Added 2 parts" in shown
    assert "[bold]text[/bold]" in shown
    raw, part = cli("context", "--raw").stdout, cli("context", "--part", "tool_result").stdout
    assert json.loads(raw) == cli.json("context")["request"] == file.sent[-1]
    assert part == "\ufffd]0;title\ufffd \ufffd2J [bold]text[/bold] \ufffd\n"
    assert not set("\x1b\x07\x9b\u202e") & set(shown + raw + cli("context", "--all").stdout)
    assert "has 7 parts" in cli("context", "--part", "8", status=1).stderr
    assert cli("context", "--part", "Tool Result").stdout == part
