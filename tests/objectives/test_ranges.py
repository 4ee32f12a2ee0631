import random
from datetime import timedelta

import pytest

import provevi
from provevi.api import objectives
from provevi.api.verifying import verifying
from provevi.errors import NotFound, WrongCall
from provevi.index.objectives import fold
from provevi.model.signs import ObjectiveClosed, ObjectiveOpened
from provevi.model.views import Filters
from tests import feed
from tests.transcripts import START, Transcript, tool_use, usage


def seconds(found):
    """Each range, in seconds since the transcripts start, with its result."""
    return [
        (
            *(at and (at - START).total_seconds() for at in (each.opened_at, each.closed_at)),
            each.result,
        )
        for each in found.ranges
    ]


def test_a_turn_across_an_edge_counts_only_with_what_began_inside(store, tmp_path, mark):
    feed.files(store, tmp_path, Transcript().turn("One.").turn("Two.").turn("Three."))
    mark(3.5, "A")  # Each turn takes five seconds. Its calls begin at the first and the fourth.
    mark(12.5, "A", "done")

    (session,) = objectives.show(store, "A").sessions

    found = [(turn.summary, turn.is_partial, turn.model_calls) for turn in session.turns]
    assert found == [("One.", True, 1), ("Two.", False, 2), ("Three.", True, 1)]
    assert (session.totals.prompts, session.totals.model_calls) == (2, 4)


@pytest.mark.parametrize("seed", range(6))
def test_totals_are_those_of_usage_and_the_sum_of_the_turns(store, tmp_path, mark, seed):
    rng, transcripts = random.Random(seed), []
    for name in "abc":
        made = Transcript(name, start=START + timedelta(seconds=rng.randrange(900)))
        for turn in range(6):
            made.prompt(f"Step {turn}.")
            for call in (f"toolu_{name}{turn}{n}" for n in range(rng.randrange(4))):
                model = rng.choice(["claude-sonnet-4-5", "claude-haiku-4-5", "unheard-of"])
                made.reply(tool_use(call), model=model, used=usage(rng.randrange(9000), 70))
                made.clock += timedelta(seconds=rng.randrange(200))
                made.result(call, "Done.")
        transcripts.append(made)
    feed.files(store, tmp_path, *transcripts, transcripts[0].fork("fork").turn())
    for number, at in enumerate(sorted(rng.sample(range(0, 1500, 110), 2 * (seed % 3 + 1)))):
        mark(at, "A", "done" if number % 2 else None)

    found = objectives.show(store, "A")

    reports = [
        store.usage(Filters(since=each.opened_at.isoformat(), until=each.closed_at.isoformat()))
        for each in found.ranges
    ]
    turns = [turn for session in found.sessions for turn in session.turns]
    assert found.totals == objectives.listing(store).objectives[0].totals
    assert found.totals.model_calls and len(found.sessions) == found.totals.sessions
    assert found.totals == reports[0].totals or len(reports) > 1
    for parts in ([each.totals for each in reports], turns, found.models):
        assert sum(each.model_calls for each in parts) == found.totals.model_calls
        assert sum(each.tokens.total or 0 for each in parts) == found.totals.tokens.total
        assert sum(each.unpriced_calls for each in parts) == found.totals.unpriced_calls
        assert sum(each.cost_usd or 0 for each in parts) == pytest.approx(found.totals.cost_usd)
    assert sum(turn.tool_calls for turn in turns) == found.totals.tool_calls


def test_an_open_objective_counts_all_since(store, tmp_path, mark):
    opened = mark(0, "A", title="Ship it")
    feed.files(store, tmp_path, Transcript().turn())

    found = objectives.show(store, "A")

    assert (opened.totals.model_calls, found.state, found.closed_at) == (0, "open", None)
    assert found.totals == feed.totals(store, since=START.isoformat())
    assert [each.kind for each in found.sessions[0].activities].count("model_call") == 2


def test_a_second_open_only_retitles_and_a_second_close_only_corrects(store, mark):
    mark(1, "A", title="Old")
    mark(2, "A", title="New")
    mark(3, "A", "cancelled")
    mark(4, "A", "done")
    found = mark(5, "A")

    assert (found.title, seconds(found)) == ("New", [(1, 3, "done"), (5, None, None)])
    assert verifying.verify(store, deep=True).ok


def test_a_clock_that_is_set_back_still_closes(mark):
    mark(100, "A")
    assert seconds(mark(40, "A", "done")) == [(100, 100.001, "done")]


def test_overlapping_objectives_both_count_and_say_so(store, tmp_path, mark):
    feed.files(store, tmp_path, Transcript().turn())
    for id, start, end in (("A", 0, 20), ("B", 0, 30), ("C", 30, 40)):
        mark(start, id)
        mark(end, id, "done")
    mark(50, "D")

    listed = objectives.listing(store).objectives
    assert [(each.id, each.totals.model_calls) for each in listed] == [
        ("D", 0),
        ("C", 0),
        ("B", 2),
        ("A", 2),
    ]
    assert [objectives.show(store, id).overlaps for id in "ABC"] == [["B"], ["A"], []]
    since = (START + timedelta(seconds=25)).isoformat()
    assert objectives.listing(store, since=since, limit=1).total == 3
    assert [each.id for each in objectives.listing(store, only_open=True).objectives] == ["D"]


def test_what_was_never_opened_is_refused_with_a_near_name(store, mark):
    mark(0, "ENG-12")
    end = store.ledger.end()
    with pytest.raises(NotFound, match="Is it ENG-12"):
        objectives.close(store, "eng-1", "done")
    with pytest.raises(WrongCall, match="one of done, cancelled"):
        objectives.close(store, "ENG-12", None)
    assert store.ledger.end() == end


@pytest.mark.parametrize("id", ["", " ", "..", "a\x1b[2J", "a\u202eb", "\udcff", "x" * 201])
def test_an_id_that_cannot_be_shown_or_linked_is_refused(store, id):
    with pytest.raises(WrongCall, match="objective's id"):
        objectives.open(store, id)


def test_runs_keep_an_objective_open_together_in_any_order_of_arrival():
    marked = [
        ObjectiveOpened(10, "run 1", "A"),
        ObjectiveOpened(20, "run 2", "A"),
        ObjectiveOpened(20, "run 2", "A"),
        ObjectiveClosed(30, "run 1", "cancelled", by_run=True, exit_status=1),
        ObjectiveClosed(40, "run 2", "done", by_run=True, exit_status=0),
        ObjectiveOpened(50, "run 3", "A"),
        ObjectiveOpened(55, "person", "A"),
        ObjectiveClosed(60, "person", "reassigned"),
        ObjectiveClosed(70, "run 3", "done", by_run=True, exit_status=0),
        ObjectiveClosed(80, "never seen", "done"),
    ]
    for seed in range(20):
        (course,) = fold(random.Random(seed).sample(marked, len(marked))).values()
        found = [(each.since_ms, each.until_ms, each.result) for each in course.periods]
        assert found == [(10, 40, "done"), (50, 60, "reassigned")]


def test_a_program_marks_its_work():
    with provevi.open() as history:
        history.open_objective("A", "Ship it")
        assert history.objectives(only_open=True, since=timedelta(days=1)).total == 1
        history.close_objective("A", "done")
        assert (history.objective("A").title, history.objective("A").result) == ("Ship it", "done")
