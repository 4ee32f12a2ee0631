"""Estimates, what has changed since the previous call, and the cache."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provevi.api.context import context
from provevi.api.context.window import scaled
from provevi.model.context import Setting
from tests import feed
from tests.context.sender import TOOLS, Sender, calls, text
from tests.transcripts import MODEL, usage


def begun():
    return Sender().ask("First.").answer("One.", used=usage(0, write=4000))


def last(store, tmp_path, *files):
    feed.files(store, tmp_path, *files)
    return context(store, "s1")


@given(st.lists(st.integers(0, 10**6), min_size=1).filter(sum), st.integers(1, 10**7))
def test_estimates_add_up_and_keep_their_proportions(sizes, total):
    found = scaled(sizes, total)
    assert sum(found) == total
    assert all(abs(f - s * total / sum(sizes)) <= 1 for f, s in zip(found, sizes, strict=True))


def test_a_conversation_that_only_grows_holds_the_cache(store, tmp_path):
    file = begun().ask("x" * 4000).answer("Two.", used=usage(10, read=4000, write=990))
    found = last(store, tmp_path, file)
    assert (found.input_tokens, found.is_scaled, found.unexplained_tokens) == (5000, True, 0)
    assert sum(share.estimated_tokens for share in found.shares) == 5000
    assert (found.shares[0].kind, found.shares[0].parts) == ("prompt", 2)
    changes = found.changes
    assert (changes.previous, changes.added, changes.dropped) == (calls(store)[0], [4, 5], [])
    assert [part.is_cache_point for part in found.parts] == [False] * 4 + [True]
    assert (changes.cache.state, changes.cache.broke_at) == ("held", None)
    assert context(store, changes.previous).changes is None


def test_a_changed_system_prompt_breaks_the_cache_there(store, tmp_path):
    file = begun()
    file.shape = {"system": [text("You are hasty.")], "tools": TOOLS}
    changes = last(store, tmp_path, file.ask("Second.").answer("Two.")).changes
    assert (changes.cache.state, changes.cache.broke_at, changes.added) == ("broke", 2, [2, 4, 5])
    assert [part.text for part in changes.dropped] == ["You are a careful programmer."]
    tool = context(store, changes.previous).parts[0]
    assert changes.cache.estimated_kept_tokens == tool.estimated_tokens


def test_another_model_breaks_it_at_the_start(store, tmp_path):
    file = begun()
    file.model = "claude-haiku-4-5"
    changes = last(store, tmp_path, file.ask("Second.").answer("Two.")).changes
    assert changes.settings == [Setting("model", f'"{MODEL}"', '"claude-haiku-4-5"')]
    assert (changes.cache.broke_at, changes.cache.estimated_kept_tokens) == (1, 0)


@pytest.mark.parametrize("minutes", [1, 90])
def test_a_miss_that_the_request_does_not_explain(store, tmp_path, minutes):
    file = begun()
    file.clock += timedelta(minutes=minutes)
    cache = last(
        store, tmp_path, file.ask("Second.").answer("Two.", used=usage(4100))
    ).changes.cache
    assert (cache.state, cache.read_tokens, cache.previous_tokens) == ("missed", 0, 4000)
    assert ("may have expired" in cache.explanation) == (minutes == 90)


def test_what_a_compaction_dropped(store, tmp_path):
    file = begun().ask("Second.").answer("Two.").compact("We counted.").answer("Three.")
    found = last(store, tmp_path, file)
    assert found.changes.compacted
    assert [part.text for part in found.changes.dropped] == ["First.", "One.", "Second."]
    assert [part.kind for part in found.parts if part.is_new] == ["summary"]
    (event,) = (each.id for each in store.show("s1").activities if each.name == "compaction")
    assert context(store, event).activity == found.activity


def test_a_subagents_calls_and_failed_ones_are_not_the_previous_call(store, tmp_path):
    file = begun().ask("Second.")
    helper = Sender(agent_id="a1", start=file.clock).ask("Help.").answer("Helped.")
    file.clock = helper.clock
    file.send().add("system", subtype="api_error", error={"status": 500})
    found = last(store, tmp_path, file.answer("Two."), helper)
    assert len(calls(store)) == 4
    assert (found.changes.previous, found.changes.added) == (calls(store)[0], [4, 5])
    (subagent,) = (each.id for each in store.show("s1").activities if each.kind == "subagent")
    own = context(store, subagent)
    assert (own.parts[-1].text, own.changes) == ("Help.", None)
