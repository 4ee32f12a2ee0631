"""What is a finding, what is an expected gap, and what is neither."""

import os
import random
from datetime import timedelta

import pytest

from provevi import losses
from provevi.api import importing
from provevi.api.audit import audit
from provevi.api.doctor import doctor
from provevi.capture import markers
from provevi.index.audit import records
from provevi.index.memory.findings import Findings
from provevi.model import signs
from provevi.model.views import Filters
from tests import feed
from tests.rollouts import Rollout, tokens
from tests.transcripts import MODEL, START, Transcript, hook, otlp_logs, tool_use

EVENTS = ("PreToolUse", "SessionEnd", "UserPromptSubmit")
TOKENS = 15  # Of each model call.


def ms(at):
    return int(at.timestamp() * 1000)


def second(number):
    return ms(START) + int(number * 1000)


def kinds(store, **filters):
    return [finding.kind for finding in audit(store, Filters(**filters)).findings]


def gaps(store):
    report = audit(store)
    assert report.findings == []
    return {gap.kind for gap in report.expected_gaps}


def set_up(store, user, at=-60, events=EVENTS, telemetry=False, project="", agent="claude-code"):
    history = (os.path.realpath(user / "history"),)
    registration = signs.Registration(agent, project, False, events, telemetry, history)
    markers.write(store.ledger, signs.Registered(second(at), (registration,)))


def uninstall(store, at):
    markers.write(store.ledger, signs.Registered(second(at), ()))


class Session:
    """A transcript with its hooks. A turn takes four seconds."""

    def __init__(self, store, user, name="s1", **place):
        self.store, self.folder, self.file = store, user / "history", Transcript(name, **place)

    def fire(self, event, **fields):
        payload = hook(event, self.file.session, self.file.cwd, **fields)
        feed.hook(self.store, payload, ms(self.file.clock) + 1)
        return self

    def start(self, source="startup"):
        self.file.clock += timedelta(seconds=1)
        return self.fire("SessionStart", source=source)

    def turn(self, prompt_hook=True, tool_hook=True, telemetry=False):
        file = self.file
        file.prompt(text := f"Step {len(file.lines)}.")
        if prompt_hook:
            self.fire("UserPromptSubmit", prompt=text, prompt_id=file.prompt_id)
        replies = [file.reply(tool_use(call := f"toolu_{file.name}_{len(file.lines)}"))]
        if tool_hook:
            self.fire("PreToolUse", tool_name="Bash", tool_use_id=call)
            self.fire("PostToolUse", tool_name="Bash", tool_use_id=call)
        file.result(call, "app.py")
        replies.append(file.reply("Done."))
        if prompt_hook:
            self.fire("Stop", prompt_id=file.prompt_id)
        if telemetry:
            events = ({"event.name": "api_request", "request_id": r["requestId"]} for r in replies)
            feed.otlp(self.store, otlp_logs(*events, session=file.session, at=file.clock))
        return self.save()

    def unhooked_turn(self):
        return self.turn(prompt_hook=False, tool_hook=False)

    def end(self):
        self.file.clock += timedelta(seconds=1)
        return self.fire("SessionEnd")

    def count(self, total, since=0):
        usage = {MODEL: {"inputTokens": total}}
        line = {"type": "cost-state", "startTime": second(since), "modelUsage": usage}
        self.file.lines.append(line | {"sessionId": self.file.session})
        return self.save()

    def save(self):
        feed.files(self.store, self.folder, self.file)
        return self


@pytest.fixture
def session(store, user):
    return Session(store, user)


def send(store, numbers, at, session="s1"):
    events = ({"event.name": "user_prompt", "event.sequence": n, "prompt.id": "p"} for n in numbers)
    feed.otlp(store, otlp_logs(*events, session=session, at=START + timedelta(seconds=at)))


def test_a_whole_session_has_no_findings(store, user, session):
    set_up(store, user, telemetry=True)
    session.start().turn(telemetry=True).end().start("resume").turn(telemetry=True).end()
    assert {"no_body_route", "request_body"} <= gaps(store)


@pytest.mark.parametrize("registered", [True, False])
def test_it_names_the_one_call_that_no_hook_saw(store, user, session, registered):
    if registered:
        set_up(store, user)
    session.start().turn().turn(tool_hook=False).end()
    missed = [each for each in store.show("s1").activities if each.kind == "tool_call"][1]
    (finding,) = audit(store).findings
    assert (finding.kind, finding.session, finding.project) == ("hooks_missing", "s1", "/code/app")
    assert (finding.activities, finding.entries) == ([missed.id], missed.entries)


def test_a_memory_changes_no_audit_and_spares_the_unchanged_sessions(store, user, monkeypatch):
    one, other = Session(store, user), Session(store, user, "s2")
    memory, checked, check = Findings(), [], records.check_files
    monkeypatch.setattr(
        records, "check_files", lambda case: checked.append(case.row.name) or check(case)
    )
    steps = [
        (lambda: (one.start().turn().end(), other.unhooked_turn()), {"s1", "s2"}),
        (lambda: None, set()),
        (lambda: one.start("resume").turn(tool_hook=False).end(), {"s1"}),
        (lambda: set_up(store, user), {"s1", "s2"}),
        (lambda: one.count(1000), {"s1"}),
        (lambda: other.count(1030), {"s1", "s2"}),
        (lambda: send(store, [0, 1, 5], at=3), {"s1"}),
    ]
    for change, concerned in steps:
        change()
        checked.clear()
        remembered = audit(store, memory=memory)
        assert set(checked) == concerned
        assert remembered == audit(store)


def test_calls_that_fire_no_hook_are_not_missed(store, user, session):
    set_up(store, user)
    file = session.start().turn().file
    file.reply(tool_use("toolu_invalid"), tool_use("srvtoolu_search"), tool_use("toolu_running"))
    file.result("toolu_invalid", "No such tool.", error=True)
    file.result("srvtoolu_search", "Found.")
    file.reply("Done.")
    session.save().end()
    assert kinds(store) == []


@pytest.mark.parametrize(
    ("registration", "expected"),
    [
        ({}, ["hooks_missing"]),
        ({"project": "/code/app"}, ["hooks_missing"]),
        ({"project": "/code/other"}, []),
        ({"agent": "codex"}, []),
        ({"events": ("SessionEnd",)}, []),
        ({"at": 3}, []),
        ({"at": 60}, []),
    ],
)
def test_hooks_are_expected_only_where_they_were_registered(
    store, user, session, registration, expected
):
    set_up(store, user, **registration)
    session.unhooked_turn().unhooked_turn()
    assert kinds(store) == expected


def test_a_prompt_typed_into_a_running_turn_is_seen_by_its_hook(store, user, session):
    set_up(store, user)
    file = session.start().file
    file.prompt("Go.")
    for text in ("Go.", "And this.", "Taken back."):
        session.fire("UserPromptSubmit", prompt=text, prompt_id=file.prompt_id)
    queued = {"type": "queued_command", "commandMode": "prompt", "prompt": "And this."}
    file.add("attachment", attachment=queued)
    file.reply("Done.")
    session.save().end()
    assert (kinds(store), feed.totals(store).prompts) == ([], 2)


def test_files_from_elsewhere_are_under_no_registration(store, user):
    set_up(store, user)
    feed.files(store, user / "from-another-machine", Transcript().turn())
    assert "no_hook_route" in gaps(store)


def test_a_session_may_span_setup_and_uninstall(store, user, session):
    set_up(store, user, at=4.5)
    uninstall(store, at=9.5)
    session.unhooked_turn().turn().unhooked_turn().unhooked_turn()
    assert "partly_hooked" in gaps(store)


def test_a_fork_does_not_answer_for_a_parent_that_is_not_recorded(store, user, session):
    set_up(store, user)
    session.file = Transcript("parent").turn().fork("s1")
    session.start("fork").turn().end()
    assert kinds(store) == []


def test_a_resume_without_hooks_is_found(store, user, session):
    set_up(store, user)
    session.start().turn().end().unhooked_turn()
    (finding,) = audit(store).findings
    assert "1 prompt and 1 tool call" in finding.what


def test_the_cause_outlasts_the_settings_file_and_the_index(store, user):
    set_up(store, user)
    settings = user / "app/.claude/settings.json"
    settings.parent.mkdir(parents=True)
    settings.write_text('{"disableAllHooks": true}')
    Session(store, user, cwd=str(user / "app")).unhooked_turn()
    assert kinds(store) == ["hooks_missing"]  # The file is younger than the session.

    os.utime(settings, (second(-1) / 1000,) * 2)
    report = audit(store)
    assert report.findings[0].kind == "hooks_silenced"
    assert str(settings) in report.findings[0].what
    entries = store.ledger.end()
    settings.unlink()
    store.index.clear()
    assert (audit(store), store.ledger.end()) == (report, entries)


def test_a_marker_holds_no_secret(store, user):
    secret = "ghp_" + "k3y9" * 9
    set_up(store, user, project=f"/code/{secret}")
    assert secret.encode() not in feed.everything_stored(store.home)
    assert (kinds(store), store.ledger.end()) == ([], 1)


def test_erasing_and_pruning_are_no_findings_and_spare_the_markers(cli, store, user, session):
    set_up(store, user)
    session.unhooked_turn()
    Session(store, user, "whole").start().turn().end()
    cli("erase", "--session", "s1", "--reason", "A test.", "--yes")
    assert kinds(store) == []
    cli("prune", "--older-than", "0s", "--yes")
    assert kinds(store) == []
    Session(store, user, "later").unhooked_turn()
    assert kinds(store) == ["hooks_missing"]


def test_a_turn_that_was_cut_off_is_a_finding_only_with_hooks(store, user, session):
    session.file.prompt("Go.")
    session.file.reply(tool_use("toolu_1"))
    session.save()
    assert "never_ended" in gaps(store)
    session.fire("UserPromptSubmit", prompt="Go.", prompt_id=session.file.prompt_id)
    assert kinds(store) == ["never_ended"]


def test_a_session_that_still_runs_has_no_findings(store):
    feed.hook(store, hook("SessionStart"), feed.now_ms(), os.getpid())
    feed.hook(store, hook("UserPromptSubmit", prompt="Go."), feed.now_ms() + 1, os.getpid())
    assert "never_ended" not in gaps(store)


@pytest.mark.parametrize("seed", range(10))
def test_exactly_the_lost_batches_are_holes(store, seed):
    chance = random.Random(seed)
    batches, lost = [], []
    for process in range(3):
        for batch in range(7):
            numbers = range(3 * batch, 3 * batch + 3)
            # The same numbers in another process must not hide a hole.
            is_lost = batch in (1, 3, 5) and chance.random() < 0.4
            (lost if is_lost else batches).append((numbers, 100 * process + numbers[0]))
    for batch in chance.sample(batches, len(batches)):
        send(store, *batch)
    found = [finding.what.split(".")[0] for finding in audit(store).findings]
    assert found == [f"3 telemetry events never came: numbers {n[0]} to {n[-1]}" for n, _ in lost]


def test_a_process_goes_on_counting_in_its_next_session(store):
    send(store, range(3), 0)
    send(store, range(3, 6), 3, "s2")
    send(store, range(6, 9), 6)
    assert kinds(store) == []
    send(store, range(9, 12), 1000, "s3")
    assert kinds(store, session="s3") == ["telemetry_hole"]


def test_telemetry_is_expected_of_a_process_that_began_after_setup(store, user):
    set_up(store, user, telemetry=True)
    Session(store, user, "old").start("clear").turn().end()
    assert kinds(store) == []
    Session(store, user, "new").start().turn().end()
    assert kinds(store) == ["telemetry_missing"]


@pytest.mark.parametrize(("stopped", "words"), [(True, "was stopped"), (False, "had died")])
def test_downtime_is_a_finding_if_telemetry_was_lost(store, user, session, stopped, words):
    set_up(store, user, telemetry=True)
    markers.write(store.ledger, signs.Started(second(-30), None))
    if stopped:
        markers.write(store.ledger, signs.Stopped(second(5.5)))
    markers.write(store.ledger, signs.Started(second(9.5), second(5.5)))
    session.start().turn(telemetry=True).turn().turn(telemetry=True).end()
    (finding,) = audit(store).findings
    assert (finding.kind, len(finding.activities)) == ("recorder_down", 2)
    assert words in finding.what


def test_downtime_without_telemetry_loses_nothing(store, user, session):
    set_up(store, user)
    markers.write(store.ledger, signs.Stopped(second(-30)))
    session.start().turn().end()
    assert {"recorder_down", "not_recording"} <= gaps(store)


@pytest.mark.parametrize(("off_by", "expected"), [(0, 0), (1, 1), (-1, 1)])
def test_the_agents_own_total_must_match(store, session, off_by, expected):
    session.unhooked_turn().file.add("api-request", id="r1")
    session.count(2 * TOKENS + off_by)
    assert kinds(store) == ["totals_differ"] * expected


def test_side_calls_explain_a_higher_total_unless_telemetry_would_show_them(store, user):
    imported = Session(store, user, "imported").unhooked_turn()
    imported.file.add("user", entrypoint="cli", isMeta=True)
    imported.count(1000)
    assert "own_total" in gaps(store)
    watched = Session(store, user, "watched").turn(telemetry=True)
    watched.file.add("user", entrypoint="cli", isMeta=True)
    watched.count(1000, since=0.5)
    assert kinds(store) == ["totals_differ"]


def test_a_killed_process_is_not_in_the_agents_total(store, session):
    for number in range(2):
        session.unhooked_turn().file.add("api-request", id=f"r{number}")
    session.count(2 * TOKENS)
    assert "own_total" in gaps(store)


def test_a_forks_total_goes_on_from_its_parents(store, user, session):
    session.unhooked_turn().count(2 * TOKENS)
    fork = Session(store, user)
    fork.file = session.file.fork("s2")
    del fork.file.lines[-1]
    fork.unhooked_turn().count(4 * TOKENS)
    assert not {"own_total", "shared_total"} & gaps(store)


@pytest.mark.parametrize("removed", [None, 0, 1])
def test_codexs_running_total_shows_a_removed_call(store, user, removed):
    rollout = Rollout().begin(2)
    for number in range(3):
        totals = dict.fromkeys(("turn_token_usage", "thread_token_usage"), tokens(10 * number + 10))
        if number != removed:
            rollout.add("token_usage_record", response_id=f"r{number}", usage=tokens(10), **totals)
    feed.files(store, user, rollout.event("task_complete"))
    found = [finding.what for finding in audit(store).findings]
    assert found == ["The agent's own total rose by 10 tokens that no line accounts for."] * (
        removed is not None
    )


@pytest.mark.parametrize(
    ("input", "output", "differ"), [(10, 5, False), (11, 5, True), (10, 9, True)]
)
def test_telemetry_that_disagrees_with_the_file_is_shown(store, user, input, output, differ):
    transcript = Transcript()
    transcript.prompt("Hello.")
    transcript.reply("Hello.", id="a")
    feed.files(store, user, transcript)
    event = {"event.name": "api_request", "request_id": "req_a", "model": MODEL}
    feed.otlp(store, otlp_logs(event | {"input_tokens": input, "output_tokens": output}))
    assert ("counts_differ" in gaps(store)) == differ
    assert feed.totals(store).tokens.total == 10 + output


def test_replies_without_any_usage_are_shown(store, user):
    feed.files(store, user, Transcript().turn(), Rollout(1).begin(2).answer().record("r1"))
    assert "no_usage" not in gaps(store)
    changed, silent = Transcript("s2").turn(), Rollout(3).begin(4).answer().event("task_complete")
    for line in changed.lines:
        line["message"].pop("usage", None)
    feed.files(store, user, changed, silent)
    found = [gap.sessions for gap in audit(store).expected_gaps if gap.kind == "no_usage"]
    assert found == [["s2"], [silent.id]]


def test_a_rewritten_file_is_found(store, session):
    session.unhooked_turn().file.lines[0]["message"]["content"] = "Something else."
    session.save()
    assert kinds(store, session="s1") == ["file_rewritten"]


def test_a_call_that_the_file_leaves_out_is_found(store, session):
    session.start().turn().fire("PostToolUse", tool_name="Bash", tool_use_id="toolu_hidden").end()
    assert kinds(store) == ["file_incomplete"]


def test_broken_lines_are_findings_and_unknown_ones_are_not(store, session):
    session.unhooked_turn().file.add("from-the-future")
    session.save()
    assert "unknown_record" in gaps(store)
    path = session.file.write(session.folder)
    path.write_bytes(path.read_bytes() + b'{"type": "us\n{"ty\n')
    importing.import_files(store, [path])
    (finding,) = audit(store).findings
    assert (finding.kind, finding.session, len(finding.entries)) == ("record_unreadable", "s1", 2)


def test_a_cut_record_is_a_finding_and_a_binary_one_is_not(store, session, monkeypatch):
    path = session.unhooked_turn().folder / "s1/tool-results/picture.txt"
    path.parent.mkdir(parents=True)
    path.write_bytes(b"\xff\0")
    importing.import_files(store, [path])
    assert "binary" in gaps(store)
    monkeypatch.setattr("provevi.limits.RECORD_BYTES", 500)
    session.fire("Notification", message="word " * 200)
    assert kinds(store) == ["record_cut"]


def test_a_loss_stays_a_finding_after_it_is_dismissed(store, session):
    session.unhooked_turn()
    losses.note(store.home.path, "a hook event was lost (No space left on device)")
    doctor.dismiss_losses(store.home)
    assert kinds(store) == kinds(store, since="1h") == ["loss"]
    assert kinds(store, until="1h") == kinds(store, session="s1") == []


def test_the_command(cli, store, user, session):
    assert cli.json("audit")["ok"]
    set_up(store, user)
    session.unhooked_turn()
    Session(store, user, "whole", cwd="/code/other").start().turn().end()

    report = cli.json("audit", status=1)
    assert (report["ok"], report["sessions"], len(report["findings"])) == (False, 2, 1)
    assert "No hook saw 1 prompt and 1 tool call" in cli("audit", "s1", status=1).stdout
    assert "Expected gaps" in cli("audit", "whole").stdout
    for option in ("--project=other", "--agent=codex", "--model=another"):
        assert cli.json("audit", option)["findings"] == []
    cli("audit", "nothing", status=1)
    cli("audit", "s1", "--session", "whole", status=2)
