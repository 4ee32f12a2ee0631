"""Each way that Claude Code settles a call, as each route tells of it."""

from datetime import timedelta
from itertools import permutations

import pytest

from provevi.api.approvals import approvals
from provevi.api.store import Store
from provevi.home import Home
from tests import feed
from tests.transcripts import START, Transcript, hook, otlp_logs, tool_use

START_MS = round(START.timestamp() * 1000)
DECLINED = "The user doesn't want to proceed with this tool use."
BASH = {"tool_name": "Bash", "tool_input": {"command": "ls"}}


def labels(decision, source, reason=None, kind=None, entrypoint="sdk-cli", **more):
    said = {"decision": decision, "source": source, "reasonType": reason, **more}
    return {"permissionDecision": said, "toolDenialKind": kind, "entrypoint": entrypoint}


def transcript(text="done", error=False, command="ls", mode="default", **fields):
    made = Transcript()
    made.prompt("Go.", permissionMode=mode)
    made.reply(tool_use("t1", command=command))
    made.result("t1", text, error or bool(fields.get("toolDenialKind")), **fields)
    return made


def only(store):
    (found,) = approvals(store).approvals
    return found


def ruled(store):
    return f"{only(store).decision} {only(store).decided_by}"


def decision_log(decision, source):
    event = {"event.name": "tool_decision", "tool_use_id": "t1", "tool_name": "Bash"}
    return otlp_logs(event | {"decision": decision, "source": source}, at=START + timedelta(0, 3))


# What happened, the transcript's labels, and who decided by telemetry alone.
CASES = [
    ("allowed mode", labels("accept", "config", "mode"), "unknown"),
    ("allowed rule", labels("accept", "config", "subcommandResults"), "unknown"),
    ("allowed rule", labels("accept", "user_permanent", "rule", entrypoint="cli"), "unknown"),
    ("allowed rule", labels("accept", "user_temporary", "rule", entrypoint="cli"), "unknown"),
    ("allowed rule", labels("accept", "config", "rule", ruleSource="cliArg"), "unknown"),
    ("allowed person", labels("accept", "user_temporary", entrypoint="cli"), "unknown"),
    ("allowed person", labels("accept", "user_permanent", entrypoint="cli"), "unknown"),
    ("allowed program", labels("accept", "user_temporary", entrypoint="sdk-py"), "unknown"),
    ("allowed unknown", labels("accept", "user_temporary", entrypoint="new-host"), "unknown"),
    ("allowed unknown", labels("accept", "config"), "unknown"),
    ("allowed hook", labels("accept", "hook", "hook"), "hook"),
    ("allowed model", labels("accept", "config", "classifier"), "unknown"),
    ("denied program", labels("reject", "user_reject", None, "permission-rule"), "unknown"),
    ("denied rule", labels("reject", "config", "subcommandResults", "permission-rule"), "unknown"),
    ("denied mode", labels("reject", "config", None, "user-rejected", "sdk-cli"), "unknown"),
    ("denied hook", labels("reject", "hook", "hook", "permission-rule"), "hook"),
    ("denied mode", labels("reject", "config", "classifier", "automode-unavailable"), "unknown"),
    ("denied model", labels("reject", "config", "classifier", "automode-blocked"), "unknown"),
]


@pytest.mark.parametrize(("expected", "fields", "by_telemetry"), CASES)
def test_labels_are_not_taken_at_their_word(store, tmp_path, expected, fields, by_telemetry):
    said = fields["permissionDecision"]
    feed.otlp(store, decision_log(said["decision"], said["source"]))
    assert ruled(store) == f"{expected.split()[0]} {by_telemetry}"

    feed.files(store, tmp_path, transcript(**fields))

    assert ruled(store) == expected
    assert f"(file: decision={said['decision']}, source={said['source']}" in only(store).basis


@pytest.mark.parametrize(
    ("text", "fields", "expected"),
    [
        (DECLINED, {"entrypoint": "cli"}, "denied person"),
        (DECLINED, {"entrypoint": "sdk-ts"}, "denied program"),
        (DECLINED, {}, "denied unknown"),
        ("PreToolUse:Bash hook error: No.", {}, "denied hook"),
        ("Permission to use Bash with command ls has been denied.", {}, "denied unknown"),
        (
            "Claude requested permissions to use X, but you haven't granted it yet.",
            {},
            "denied mode",
        ),
        ("Exit code 3", {}, "allowed unknown"),
        ("<tool_use_error>No such tool</tool_use_error>", {}, "unknown unknown"),
        (DECLINED, labels("accept", "config", "mode"), "allowed mode"),
    ],
)
def test_older_versions_have_only_stock_phrases(store, tmp_path, text, fields, expected):
    feed.files(store, tmp_path, transcript(text, error=True, **fields))

    assert ruled(store) == expected


def test_a_tool_that_prints_a_refusal_was_not_denied(store, tmp_path):
    text = "PreToolUse:Bash hook error: No."
    for event in ("PreToolUse", "PostToolUse"):
        feed.hook(store, hook(event, tool_use_id="t1", **BASH), START_MS)
    batch = [{"tool_use_id": "t1", "tool_response": text, **BASH}]
    feed.hook(store, hook("PostToolBatch", tool_calls=batch), START_MS)
    feed.files(store, tmp_path, transcript(text))

    assert ruled(store) == "allowed unknown"


@pytest.mark.parametrize(("command", "decider"), [("ls", "rule"), ("ls && touch a", "unknown")])
def test_accept_edits_may_be_what_allowed_a_command(store, tmp_path, command, decider):
    fields = labels("accept", "config", "subcommandResults")
    feed.files(store, tmp_path, transcript(command=command, mode="acceptEdits", **fields))

    assert only(store).decided_by == decider


def test_a_persons_no_is_the_same_in_any_order_of_routes(tmp_path):
    fields = {"toolDenialKind": "user-rejected", "toolDenialByPerson": True, "entrypoint": "cli"}

    def hooks(store):
        feed.hook(store, hook("PreToolUse", tool_use_id="t1", **BASH), START_MS + 2000)
        feed.hook(store, hook("PermissionRequest", **BASH), START_MS + 2250)

    routes = (
        hooks,
        lambda store: feed.otlp(store, decision_log("reject", "user_reject")),
        lambda store: feed.files(store, tmp_path, transcript(DECLINED, **fields)),
    )
    for number, order in enumerate(permutations(routes)):
        with Store(Home(tmp_path / f"store{number}")) as store:
            for route in order:
                route(store)
                store.refresh()
            assert (ruled(store), only(store).waited_ms) == ("denied person", 750)


def test_hooks_alone_know_the_wait_but_not_who_answered(store):
    feed.hook(store, hook("PreToolUse", tool_use_id="t1", **BASH), START_MS)
    feed.hook(store, hook("PermissionRequest", **BASH), START_MS + 100)
    assert ruled(store) == "unknown unknown"

    feed.hook(
        store, hook("PostToolUse", tool_use_id="t1", duration_ms=900, **BASH), START_MS + 5000
    )

    assert (ruled(store), only(store).waited_ms) == ("allowed unknown", 4000)


def test_a_wait_leaves_out_the_calls_that_ran_before(store, tmp_path):
    made, yes = Transcript(), labels("accept", "user_temporary", entrypoint="cli")
    made.prompt("Go.")
    made.reply(tool_use("t1"), tool_use("t2"))
    for call, seconds in (("t1", 10), ("t2", 20)):
        made.clock += timedelta(seconds=seconds - 1)
        made.add("call-started", toolUseId=call, name="Bash")
        made.clock += timedelta(minutes=5)
        made.result(call, "done", **yes)
    feed.files(store, tmp_path, made)

    assert approvals(store).approvals[0].waited_ms == 20_000
