"""The report, its filters and its command."""

import random
from collections import Counter
from datetime import timedelta

import pytest

from provevi.api import importing
from provevi.api.approvals import approvals
from provevi.errors import WrongCall
from provevi.model.approvals import ApprovalCount
from provevi.model.views import Filters
from tests import feed
from tests.approvals.test_claude_code_rulings import labels
from tests.gemini_chats import Chat, use
from tests.transcripts import MODEL, START, Transcript, tool_use


@pytest.fixture
def history(store, tmp_path):
    first, second = Transcript(), Transcript("s2", "/code/other", START + timedelta(days=1))
    first.prompt("Go.")
    first.reply(tool_use("t1", "Read", file_path="a.py"))
    first.result("t1", "text", **labels("accept", "config", "mode"))
    first.reply(tool_use("t2", command="rm \x1b[31m[bold]a"))
    first.clock += timedelta(seconds=4)
    first.result("t2", "No.", True, **labels("reject", "user_reject", None, "user-rejected", "cli"))
    second.prompt("Go.")
    second.reply(tool_use("t3", "Read", file_path="b.py"), model="another-model")
    second.result("t3", "text", **labels("accept", "config", "mode"))
    feed.files(store, tmp_path, first, second, first.fork("s3"))
    return store


def test_the_counts_cover_what_the_limit_cuts_and_a_fork_adds_none(history):
    found = approvals(history, limit=1)

    assert [(each.session, each.summary) for each in found.approvals] == [("s2", "b.py")]
    assert (found.total, found.waited_ms) == (3, 5000)
    assert found.counts == [
        ApprovalCount("allowed", "mode", 2, 0),
        ApprovalCount("denied", "person", 1, 5000),
    ]


@pytest.mark.parametrize(
    ("filters", "wanted", "tools"),
    [
        ({}, {"tool": "bash"}, ["Bash"]),
        ({}, {"decision": "allowed"}, ["Read", "Read"]),
        ({}, {"decided_by": "person"}, ["Bash"]),
        ({}, {"decision": "denied", "decided_by": "mode"}, []),
        ({"project": "other"}, {}, ["Read"]),
        ({"model": MODEL}, {}, ["Bash", "Read"]),
        ({"since": "2026-09-02T00:00Z"}, {}, ["Read"]),
        ({"agent": "codex"}, {}, []),
    ],
)
def test_filters_narrow_the_list_and_the_counts(history, filters, wanted, tools):
    found = approvals(history, Filters(**filters), **wanted)

    assert ([each.tool for each in found.approvals], found.total) == (tools, len(tools))


@pytest.mark.parametrize("wanted", [{"decision": "yes"}, {"decided_by": "user"}, {"limit": -1}])
def test_a_wrong_choice_is_named(store, wanted):
    with pytest.raises(WrongCall, match=str(*wanted.values())):
        approvals(store, **wanted)


def test_show_has_the_same_answer_beside_the_agents_labels(history):
    (no,) = approvals(history, decision="denied").approvals

    (details,) = [each.details for each in history.show("s1").activities if each.id == no.activity]

    names = "decision", "decided_by", "decision_basis", "waited_ms", "agent_decision"
    assert [details[name] for name in names] == ["denied", "person", no.basis, 5000, "reject"]


def test_the_command_prints_each_basis_once_and_no_escape(history, cli):
    shown = cli("approvals").stdout

    assert shown.count("The permission mode settled it") == 1
    assert "[bold]a" in shown
    assert "\x1b" not in shown
    assert "2 allowed: mode 2\n1 denied: person 1\n" in shown
    (no,) = cli.json("approvals", "--by", "person")["approvals"]
    assert (no["session"], no["tool"], no["decision"]) == ("s1", "Bash", "denied")


@pytest.mark.parametrize(
    ("status", "output", "expected"),
    [
        ("error", "Tool execution blocked: denied by policy", ("denied", "hook")),
        ("error", "Tool execution denied by policy.", ("denied", "rule")),
        ("cancelled", "[Operation Cancelled] Reason: User denied execution.", ("denied", "person")),
        ("success", "Tool execution denied by policy.", ("allowed", "unknown")),
        ("error", "params must have required property", ("unknown", "unknown")),
    ],
)
def test_gemini_cli_tells_only_who_denied(store, tmp_path, status, output, expected):
    chat = Chat()
    chat.prompt("Go.")
    chat.reply("", use("c1", output, status))
    importing.import_files(store, [chat.write(tmp_path)])

    (found,) = approvals(store).approvals

    assert (found.decision, found.decided_by) == expected


def test_a_limit_that_cuts_nothing_changes_nothing(history):
    assert approvals(history, limit=2**70) == approvals(history)


def test_a_tool_whose_name_is_not_text_is_refused(history):
    with pytest.raises(WrongCall, match="name of a tool"):
        approvals(history, tool="\udcff")


def test_any_period_and_limit_give_the_calls_that_the_sessions_show(store, tmp_path):
    chance, files = random.Random(3), [Transcript(name) for name in ("s1", "s2", "s3")]
    for number in range(45):
        file = chance.choice(files)
        file.clock += timedelta(seconds=chance.randrange(600))
        file.reply(tool_use(f"t{number}", chance.choice(["Bash", "Read"])))
        file.result(f"t{number}", "text")
    feed.files(store, tmp_path, *files)
    shown = (each for file in files for each in store.show(file.session).activities)
    calls = sorted((c.started_at, c.id, c.name) for c in shown if c.kind == "tool_call")[::-1]
    for _ in range(20):
        since, until = (START + timedelta(seconds=n) for n in sorted(chance.sample(range(5000), 2)))
        period = Filters(since=since.isoformat(), until=until.isoformat())
        inside = [call for call in calls if since <= call[0] < until]
        found = approvals(store, period, limit=(limit := chance.randrange(8)))
        assert [each.activity for each in found.approvals] == [c[1] for c in inside[:limit]]
        assert found.total == len(inside)
        by_tool = {row.key: row.tool_calls for row in store.usage(period, "tool").rows}
        assert by_tool == Counter(call[2] for call in inside)
