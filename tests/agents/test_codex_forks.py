"""However a thread has copied its ancestors' history, each response counts once."""

import random
from datetime import timedelta
from itertools import permutations

import pytest

from tests import feed
from tests.rollouts import Rollout, spawned_by, tokens
from tests.transcripts import START

LATER = START + timedelta(days=3)
NAMINGS = {
    "fork": lambda parent: {"forked_from_id": parent.id},
    "spawn": spawned_by,
    "helper": lambda parent: {"parent_thread_id": parent.id, "source": {"subagent": "review"}},
    "bare": lambda parent: {"parent_thread_id": parent.id},
}
COPIES = {
    "whole": lambda lines: lines,
    "without its opening": lambda lines: [line for line in lines if "cwd" not in line["payload"]],
    "without records": lambda lines: [line for line in lines if "usage" not in line["payload"]],
    "only counters": lambda lines: [line for line in lines if "info" in line["payload"]],
    "the last counter": lambda lines: [line for line in lines if "info" in line["payload"]][-1:],
    "nothing": lambda lines: [],
}


def work(rollout, version, number, *counters):
    if version == "unmarked":
        rollout.event("user_message", message=f"Step {number}.")
    else:
        rollout.begin(number)
    for total, last in counters:
        rollout.answer()
        if version == "records":
            rollout.record(f"r{number}-{total}", tokens(last))
        rollout.counter(total, last).counter(total, last)
    return rollout if version == "unmarked" else rollout.event("task_complete")


def child_of(parent, number, naming, copy):
    child = Rollout(number, LATER + timedelta(hours=number), **NAMINGS[naming](parent))
    for line in COPIES[copy](parent.lines):
        child.add(line["type"], **line["payload"])
    return child


@pytest.mark.parametrize("version", ["unmarked", "turns", "records"])
@pytest.mark.parametrize("naming", NAMINGS)
def test_each_response_of_a_family_counts_once_in_any_order(store, tmp_path, version, naming):
    found, orders = {}, list(permutations(range(3)))
    random.Random(version + naming).shuffle(orders)
    cases = list(zip(COPIES, orders, strict=True))
    for family, (copy, order) in enumerate(cases):
        first = 10 * family + 1
        parent = work(Rollout(first), version, first + 1, (100, 100), (250, 150))
        child = work(child_of(parent, first + 2, naming, copy), version, first + 3, (290, 40))
        last = work(child_of(child, first + 4, naming, copy), version, first + 5, (297, 7))
        before = feed.totals(store)
        for at in order:
            feed.files(store, tmp_path, (parent, child, last)[at])
        after = feed.totals(store)
        spent = after.tokens.total - before.tokens.total
        found[copy, order] = after.model_calls - before.model_calls, spent
    assert found == dict.fromkeys(cases, (4, 297))


@pytest.mark.parametrize("version", ["unmarked", "turns", "records"])
@pytest.mark.parametrize("copy", ["whole", "without its opening"])
def test_a_fork_bears_only_its_own_cost_and_prompts(store, tmp_path, version, copy):
    parent = work(Rollout(1), version, 2, (100, 100), (250, 150))
    fork = work(child_of(parent, 3, "fork", copy), version, 4, (290, 40))
    feed.files(store, tmp_path, fork)
    assert feed.totals(store).tokens.total == 290  # Nothing else tells of the parent's.
    feed.files(store, tmp_path, parent)
    found = {each.id: (each.prompts, each.tokens.total) for each in store.sessions().sessions}
    assert found == {parent.id: (1, 250), fork.id: (1, 40)}
    assert [row.tokens.total for row in store.usage().rows] == [250, 40]


@pytest.mark.parametrize("version", ["unmarked", "turns"])
@pytest.mark.parametrize("naming", ["fork", "spawn"])
def test_siblings_that_start_from_zero_with_the_same_counts_each_count(
    store, tmp_path, version, naming
):
    parent = work(Rollout(1), version, 2, (100, 100))
    children = [
        work(child_of(parent, number, naming, "nothing"), version, number + 1, (total, total))
        for number, total in ((3, 30), (5, 30 if version == "turns" else 31))
    ]
    feed.files(store, tmp_path, parent, *children)
    assert feed.totals(store).model_calls == 3


def test_a_total_that_is_repeated_after_a_skipped_copy_is_no_response(store, tmp_path):
    parent = work(Rollout(1), "turns", 2, (100, 100), (250, 150))
    meta = {"subagent_history_start_ordinal": len(parent.lines) + 1, **spawned_by(parent)}
    child = Rollout(3, LATER, **meta).repeat(parent).begin(4).counter(250, 150)
    for ordinal, line in enumerate(child.answer().counter(290, 40).lines):
        line["ordinal"] = ordinal
    feed.files(store, tmp_path, child)
    assert feed.totals(store).tokens.total == 40
