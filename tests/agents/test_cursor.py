"""Cursor's hooks, transcripts and settings. The payloads follow the shape of real ones."""

import json
import random
import subprocess

import pytest

from provevi import clock
from provevi.agents import registry
from provevi.api import importing, objectives, recording
from provevi.api.doctor import doctor
from provevi.api.setup import Managed, Removal, Setup
from provevi.errors import WrongCall
from provevi.testing import Files, Hook, check
from tests import feed

AT = 1_790_000_000_000
USED = {"input_tokens": 1000, "output_tokens": 50}
USED |= {"cache_read_tokens": 700, "cache_write_tokens": 100}


def payload(event, generation="g1", roots=("/code/app",), **fields):
    head = {"conversation_id": "s1", "generation_id": generation, "model": "composer-2.5"}
    tail = {"session_id": "s1", "hook_event_name": event, "cursor_version": "3.12.17"}
    tail |= {"workspace_roots": roots, "user_email": "dev@example.com"}
    return json.dumps(head | fields | tail).encode()


def shell(call_id, code=0):
    output = json.dumps({"output": "three files", "exitCode": code})
    call = {"tool_name": "Shell", "tool_input": {"command": "ls"}, "tool_use_id": call_id}
    return payload("postToolUse", **call, tool_output=output, duration=20.4)


TURN = [
    payload("sessionStart", ""),
    payload("beforeSubmitPrompt", prompt="Look around."),
    payload("afterAgentThought", "g1-0-ab12", text="Listing.", duration_ms=5),
    shell("t1"),
    payload("afterAgentResponse", text="Done.", **USED),
    payload("stop", status="completed", **USED),
]
LINES = [
    ("user", {"type": "text", "text": "<user_query>\nLook around.\n</user_query>"}),
    ("assistant", {"type": "tool_use", "name": "Shell", "input": {"command": "ls"}}),
    ("assistant", {"type": "text", "text": "Done.\n\n[REDACTED]"}),
]
OUTLINE = [
    "event session_start",
    "turn prompt",
    "  event thought",
    "  tool_call Shell",
    "  model_call composer-2.5",
]


def fire(store, payloads, agent="cursor"):
    for number, each in enumerate(payloads):
        feed.hook(store, each, AT + 100 * number, agent=agent)


def write_transcript(folder, lines=LINES, name="s1.jsonl"):
    path = folder / "agent-transcripts/s1" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = ({"role": role, "message": {"content": [block]}} for role, block in lines)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def transcript(store, *where, **what):
    importing.import_files(store, [write_transcript(*where, **what)])


@pytest.mark.parametrize(
    ("hooks", "with_transcript"),
    [(TURN, False), (TURN, True), ([TURN[0], payload("sessionEnd", "s1")], True)],
)
def test_an_objectives_turns_add_up_to_the_session(
    store, tmp_path, monkeypatch, hooks, with_transcript
):
    with monkeypatch.context() as patched:
        patched.setattr(clock, "now_ms", lambda: AT - 1)
        objectives.open(store, "fix")
    fire(store, hooks)
    if with_transcript:
        transcript(store, tmp_path)
    (traced,), own = objectives.show(store, "fix").sessions, store.show("s1").session
    (turn,) = traced.turns
    for name in ("model_calls", "tool_calls", "unpriced_calls", "tokens", "cost_usd"):
        assert getattr(turn, name) == getattr(traced.totals, name) == getattr(own, name), name
    assert (traced.totals.prompts, own.prompts) == (1, 1)


def test_a_turns_usage_counts_once_and_no_call_or_cost_is_made_up(store):
    fire(store, TURN)
    totals = feed.totals(store)
    tokens = totals.tokens
    assert (tokens.input_uncached, tokens.cache_read, tokens.cache_write) == (200, 700, 100)
    assert (tokens.total, totals.model_calls, totals.cost_usd) == (1050, 0, None)
    assert (store.usage().has_sums, store.usage().unpriced_models) == (True, [])
    assert feed.outline(store) == OUTLINE
    assert b"dev@example.com" not in feed.everything_stored(store.home)


@pytest.mark.parametrize("seed", range(4))
def test_hooks_in_any_order_join_the_transcript(store, tmp_path, seed):
    order = random.Random(seed).sample(TURN, len(TURN))
    fire(store, order[:seed])
    transcript(store, tmp_path)
    fire(store, order[seed:])
    totals = feed.totals(store)
    assert (totals.prompts, totals.tool_calls, totals.tokens.total) == (1, 1, 1050)
    assert sorted(feed.outline(store)) == sorted(OUTLINE)


def test_a_transcript_alone_has_no_tokens_rather_than_none_used(store, tmp_path):
    transcript(store, tmp_path)
    transcript(store, tmp_path, name="subagents/a1.jsonl")
    totals = feed.totals(store)
    assert (totals.prompts, totals.tool_calls, totals.subagents) == (1, 2, 1)
    assert (totals.tokens.total, totals.cost_usd) == (None, None)


def test_print_mode_has_no_tokens_rather_than_none_used(store):
    fire(store, [payload("sessionStart", "s1"), payload("sessionEnd", "s1", reason="completed")])
    assert feed.totals(store).tokens.total is None


def test_outcomes(store):
    failure = {"tool_name": "Read", "error_message": "No."}
    denied = payload(
        "postToolUseFailure", **failure, tool_use_id="t2", failure_type="permission_denied"
    )
    cut = payload("postToolUseFailure", **failure, tool_use_id="t3", is_interrupt=True)
    fire(store, [TURN[1], shell("t1", 2), denied, cut, payload("stop", status="aborted")])
    assert feed.outline(store)[:4] == [
        "turn prompt [interrupted]",
        "  tool_call Shell [error]",
        "  tool_call Read [denied]",
        "  tool_call Read [interrupted]",
    ]


def test_an_event_that_came_through_claude_codes_hook_too_is_cursors_once(store):
    fire(store, TURN, agent="claude-code")
    fire(store, TURN)
    assert [record.origin.agent for record in feed.records(store)] == ["cursor"] * len(TURN)
    assert feed.outline(store) == OUTLINE


def test_a_payload_that_was_cut_is_still_cursors(store):
    fire(store, [shell("t1")[:120]], agent="claude-code")
    assert [(r.origin.agent, r.origin.session) for r in feed.records(store)] == [("cursor", "s1")]


def test_any_excluded_root_keeps_hooks_and_transcript_out(store, tmp_path):
    store.home.config.write_text('[privacy]\nexclude = ["/code/secret"]\n')
    transcript(store, tmp_path)
    fire(store, [payload("sessionStart", roots=["/code/app", "/code/secret"]), *TURN])
    transcript(store, tmp_path, [*LINES, *LINES])
    assert feed.records(store) == []


def test_a_command_that_runs_in_an_excluded_folder_is_kept_out(store):
    store.home.config.write_text('[privacy]\nexclude = ["/code/secret"]\n')
    call = {"tool_name": "Shell", "tool_input": {"command": "ls", "cwd": "/code/secret/a"}}
    fire(store, [payload("postToolUse", **call, tool_use_id="t1", cwd="")])
    assert feed.records(store) == []


@pytest.fixture
def hooks_file(home, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setattr(recording, "start", lambda home: None)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "user/.cursor").mkdir(parents=True)
    return tmp_path / "user/.cursor/hooks.json"


@pytest.mark.parametrize(
    "before", [None, "{}", '{"version": 1,\n "hooks": {"stop": [{"command": "mine"}]}}\n']
)
def test_setup_registers_no_permission_hook_and_is_undone_exactly(home, hooks_file, before):
    if before:
        hooks_file.write_text(before)
    Setup(home, ["cursor"]).apply()
    written = json.loads(hooks_file.read_text())
    assert written["version"] == 1
    assert [e for e in written["hooks"] if e.startswith(("before", "preTool", "subagentSta"))] == [
        "beforeSubmitPrompt"
    ]
    assert not any(change.changed for change in Setup(home, ["cursor"]).changes)
    Removal(home, ["cursor"]).apply()
    assert (hooks_file.read_text() if hooks_file.exists() else None) == before


def test_the_version_stays_for_hooks_that_the_user_added_later(home, hooks_file):
    Setup(home, ["cursor"]).apply()
    written = json.loads(hooks_file.read_text())
    written["hooks"]["stop"].append({"command": "mine"})
    hooks_file.write_text(json.dumps(written))
    Removal(home, ["cursor"]).apply()
    assert json.loads(hooks_file.read_text()) == {
        "version": 1,
        "hooks": {"stop": [{"command": "mine"}]},
    }


def test_an_administrators_file_comes_and_goes(home, tmp_path):
    (root := tmp_path / "root").mkdir()
    Managed(["cursor"], root).apply()
    (path,) = root.rglob("hooks.json")
    assert json.loads(path.read_text())["version"] == 1
    Managed(["cursor"], root, removing=True).apply()
    assert not path.exists()


def test_the_hooks_answer_even_when_provevi_is_gone(home, tmp_path):
    cursor = registry.find("cursor")
    (plan,) = cursor.plans(recording.wiring(home, cursor, 1, ""), "project", tmp_path)
    for event, answer in (("beforeSubmitPrompt", {"continue": True}), ("stop", {})):
        command = plan.hooks.handler_for(event)["command"].replace("hook_launcher", "gone")
        done = subprocess.run(command, shell=True, input=b"", capture_output=True)
        assert (json.loads(done.stdout), done.stderr, done.returncode) == (answer, b"", 0)


def test_setup_and_doctor_offer_to_leave_out_the_hook_that_cursor_would_ask(home, hooks_file):
    def advice():
        return [c.fix for c in doctor.diagnose(home).checks if "permission hook" in c.message]

    fix = "provevi setup --agent claude-code --scope user --without-event PreToolUse"
    setup = Setup(home, ["claude-code"])
    assert [warning.endswith(fix) for warning in setup.warnings] == [True]
    setup.apply()
    assert advice() == [fix]
    with pytest.raises(WrongCall, match="Typo"):
        setup.leave_out("Typo", setup.agents)
    setup.leave_out("PreToolUse", setup.agents)
    setup.apply()
    assert (setup.warnings, advice()) == ([], [])


def test_it_keeps_the_contract(tmp_path):
    fired = [
        *TURN[:4],
        payload("postToolUseFailure", tool_name="Read", tool_use_id="t2", error_message="Gone."),
        payload("subagentStop", subagent_id="a1", task="Count the files.", status="completed"),
        payload("preCompact", trigger="auto", context_tokens=900),
        *TURN[4:],
        payload("sessionEnd", reason="user_close"),
    ]
    events = [json.loads(each)["hook_event_name"] for each in fired]
    hooks = [Hook(event, fired[n], AT + 100 * n) for n, event in enumerate(events)]
    inputs = [*hooks, Files(write_transcript(tmp_path))]
    check(registry.find("cursor"), inputs, total_tokens=1050, private=["three files"])


def test_an_ordinary_session_passes_the_audit_and_can_be_erased(cli, store, tmp_path):
    fire(store, TURN)
    transcript(store, tmp_path)
    # On resume, the file is written anew.
    transcript(store, tmp_path, [*LINES[:2], ("assistant", {"type": "text", "text": "Done."})])
    assert json.loads(cli("audit", "--json").stdout)["findings"] == []
    cli("erase", "--session", "s1", "--reason", "asked", "--yes")
    assert not any(b"Look around" in (each.body or b"") for each in store.ledger.entries_from(0))


def test_a_chat_that_is_older_than_the_hooks_keeps_its_earlier_calls(store, tmp_path):
    earlier = [*LINES[:2], *LINES[1:], ("user", {"type": "text", "text": "Fix it."}), *LINES[1:]]
    path = write_transcript(tmp_path, earlier)
    importing.import_files(store, [path])
    prompt = payload("beforeSubmitPrompt", prompt="Look around.", transcript_path=str(path))
    fire(store, [prompt, *TURN[3:]])
    assert (feed.totals(store).prompts, feed.totals(store).tool_calls) == (3, 4)
    transcript(store, tmp_path, [*earlier, *LINES])
    assert (feed.totals(store).prompts, feed.totals(store).tool_calls) == (3, 4)
    assert feed.outline(store)[-3:] == [OUTLINE[1], *OUTLINE[3:]]


def test_a_subagents_calls_are_left_to_the_hooks_that_saw_it(store, tmp_path):
    transcript(store, tmp_path, name="subagents/a1.jsonl")
    path = write_transcript(tmp_path, name="subagents/a2.jsonl")
    importing.import_files(store, [path])
    fire(store, [TURN[1], shell("t1"), payload("subagentStop", agent_transcript_path=str(path))])
    assert feed.totals(store).tool_calls == 2


def test_a_hook_stays_left_out_until_uninstall_or_strict_mode(home, hooks_file):
    def is_registered_by(*without, **choices):
        setup = Setup(home, ["claude-code"], **choices)
        for event in without:
            setup.leave_out(event, setup.agents)
        setup.apply()
        return '"PreToolUse"' in (hooks_file.parents[1] / ".claude/settings.json").read_text()

    assert not any([is_registered_by("PreToolUse"), is_registered_by("PreToolUse")])
    assert not is_registered_by()
    assert is_registered_by(strict=True)
    (fix,) = [c.fix for c in doctor.diagnose(home).checks if "permission hook" in c.message]
    assert fix.endswith("--no-strict --without-event PreToolUse")
    assert not is_registered_by("PreToolUse", strict=False)
    Removal(home, ["claude-code"]).apply()
    assert is_registered_by()
