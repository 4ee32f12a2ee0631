"""Each way that Codex settles a call. With fewer routes the answer is the same, or unknown."""

from itertools import combinations

import pytest

from provevi.api.approvals import approvals
from provevi.api.store import Store
from provevi.home import Home
from tests.codex_scene import Scene

ROUTES = ("file", "hook", "otlp")
CALL = "exec-1"
USE = {"tool_name": "Bash", "tool_input": {"command": "touch a"}}


def play(item=None, logged=None, asked=True, client="codex-tui", end="ok", **context):
    scene = Scene()
    thread = scene.main
    thread.rollout.lines[0]["payload"]["originator"] = client
    thread.begin().file.add("turn_context", **{"approval_policy": "on-request", **context})
    thread.prompt().respond().hook("PreToolUse", tool_use_id=CALL, **USE)
    if asked:
        thread.hook("PermissionRequest", **USE)
    if logged:
        said = dict(zip(("decision", "source"), logged.split(), strict=True))
        said |= {"tool_name": "exec_command", "originator": client}
        thread.log("tool_decision", call_id=CALL, **said)
    if item:
        thread.file.completed("CommandExecution", id=CALL, status=item)
    if item == "completed":
        thread.hook("PostToolUse", tool_use_id=CALL, tool_response="", **USE)
    if end == "late":
        thread.respond()
    thread.end("ok" if end == "ok" else "interrupted")
    return scene


def rulings(scene, folder, routes):
    with Store(Home(folder / "-".join(routes))) as store:
        scene.feed(store, folder / "files", *routes)
        found = approvals(store, tool="exec_command").approvals
        return [(each.decision, each.decided_by) for each in found]


CASES = [
    ("allowed mode", {"item": "completed", "logged": "approved Config", "asked": False}),
    ("allowed person", {"item": "completed", "logged": "approved User"}),
    ("allowed person", {"item": "completed", "logged": "approved_for_session User"}),
    ("allowed program", {"item": "completed", "logged": "approved User", "client": "a_script"}),
    ("denied program", {"item": "declined", "logged": "denied User", "client": "a_script"}),
    ("denied person", {"item": "declined", "end": "aborted"}),
    ("denied unknown", {"item": "declined", "end": "late"}),
    ("denied unknown", {"item": "declined", "end": "aborted", "approvals_reviewer": "auto_review"}),
    ("allowed hook", {"item": "completed", "logged": "approved Config"}),
    ("denied hook", {"logged": "denied Config"}),
    ("allowed model", {"item": "completed", "logged": "approved AutomatedReviewer"}),
    ("denied model", {"logged": "denied AutomatedReviewer"}),
    ("unknown unknown", {"end": "aborted"}),
]


@pytest.mark.parametrize(("expected", "case"), CASES)
def test_fewer_routes_give_no_other_answer(tmp_path, expected, case):
    scene, (decision, decider) = play(**case), expected.split()

    assert rulings(scene, tmp_path, ROUTES) == [(decision, decider)]
    assert rulings(scene, tmp_path, ROUTES[::-1]) == [(decision, decider)]
    for routes in (*combinations(ROUTES, 1), *combinations(ROUTES, 2)):
        for found in rulings(scene, tmp_path, routes):
            assert found in ((decision, decider), (decision, "unknown"), ("unknown", "unknown"))


def test_a_no_to_leaving_the_sandbox_outweighs_the_first_yes(tmp_path):
    scene = play("declined", "approved Config", end="aborted")

    assert rulings(scene, tmp_path, ROUTES) == [("denied", "person")]


@pytest.mark.parametrize(("policy", "decider"), [("never", "mode"), ("on-request", "unknown")])
def test_a_rollout_shows_only_whether_anyone_could_be_asked(tmp_path, policy, decider):
    scene = play("completed", asked=False, approval_policy=policy)

    assert rulings(scene, tmp_path, ["file"]) == [("allowed", decider)]


@pytest.mark.parametrize(
    ("output", "decider"),
    [
        ("Command blocked by PreToolUse hook: rejected by user", "hook"),
        ("approval policy is Never; reject command", "mode"),
        ("exec command rejected by user", "person"),
        ('exec_command failed: CreateProcess { message: "Rejected(\\"No\\")" }', "unknown"),
    ],
)
def test_a_call_that_never_ran_has_a_stock_result(tmp_path, output, decider):
    scene = play(asked=False)
    scene.main.file.item("function_call", call_id="c1", name="exec_command", arguments="{}")
    scene.main.file.item("function_call_output", call_id="c1", output=output)

    assert rulings(scene, tmp_path, ["file"]) == [("denied", decider)]
