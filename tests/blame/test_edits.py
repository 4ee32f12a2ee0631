import json
from importlib import import_module

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provevi.agents import edits, registry, shell
from provevi.agents.guard import Guarded
from provevi.model.edits import Commit, Edit, Read, Rewrite
from tests import feed
from tests.contract.pico import Pico
from tests.rollouts import Rollout

HUNK = "@@\n def add(a, b):\n-    return a - b\n+    return a + b\n"
PATCH = f"*** Begin Patch\n*** Update File: calc.py\n{HUNK}*** End Patch\n"
OLD, NEW = (f"def add(a, b):\n    return a {sign} b\n" for sign in "-+")
REPLACE = {"old_string": OLD, "new_string": NEW}
CHUNK = {"TargetContent": OLD, "ReplacementContent": NEW}


@pytest.mark.parametrize(
    ("agent", "tool", "arguments"),
    [
        ("claude-code", "MultiEdit", {"file_path": "calc.py", "edits": [REPLACE]}),
        ("codex", "apply_patch", PATCH),
        ("codex", "apply_patch", {"command": PATCH}),
        ("codex", "apply_patch", {"calc.py": {"type": "update", "unified_diff": HUNK}}),
        ("codex", "apply_patch", [{"path": "calc.py", "kind": {"type": "update"}, "diff": HUNK}]),
        ("codex", "shell", {"command": ["apply_patch", PATCH]}),
        ("codex", "shell", {"command": ["bash", "-lc", f"apply_patch <<'END'\n{PATCH}END\n"]}),
        ("codex", "exec_command", {"cmd": f"cat <<'END' | apply_patch\n{PATCH}END"}),
        ("gemini-cli", "replace", {"file_path": "calc.py", **REPLACE}),
        ("cursor", "StrReplace", {"path": "calc.py", **REPLACE}),
        ("cursor", "ApplyPatch", PATCH),
        ("antigravity", "replace_file_content", {"TargetFile": "calc.py", **CHUNK}),
        (
            "antigravity",
            "multi_replace_file_content",
            {"TargetFile": '"calc.py"', "ReplacementChunks": json.dumps([CHUNK])},
        ),
    ],
)
def test_each_form_gives_the_same_edit(agent, tool, arguments):
    (edit,) = edits.of_call(agent, tool, json.dumps(arguments))
    assert (edit.path, edit.old, edit.new) == ("calc.py", OLD, NEW)


def test_a_patch_adds_deletes_and_moves():
    patch = "*** Begin Patch\n*** Add File: a\n+x\n+\n*** Delete File: b\n"
    patch += "*** Update File: c\n*** Move to: d\n*** End Patch"
    assert edits.of_call("codex", "apply_patch", json.dumps(patch)) == [
        Edit("a", None, "x\n\n"),
        Edit("b", None, None),
        Edit("c", "", "", "d"),
    ]


def test_a_here_document_holds_no_commands():
    command = "git -C sub commit -m \"$(cat <<'END'\nDon't rm a > b\nEND\n)\" 2>&1 | tail -3 >log"
    assert list(shell.actions(command)) == [Commit(command, "sub"), Rewrite("log", command)]
    assert list(shell.actions("cat 'a b' 2>/dev/null; echo 'git commit > c'")) == [Read("a b")]


PIECES = [*"<>|&;'\"\\\n ()$#", "<<", "E", "cat", "git", "mv", "-C", "sed -i", "bash -c", PATCH]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=20).map("".join)
NAMES = st.sampled_from(["command", "cmd", "file_path", "edits", "changes", "path", "TargetFile"])
VALUES = st.recursive(
    TEXTS | st.none() | st.integers(0, 1),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=5,
)


@given(VALUES)
def test_any_arguments_give_actions_with_paths(arguments):
    for agent in ("antigravity", "claude-code", "codex", "cursor", "gemini-cli"):
        for tool in import_module(f"provevi.agents.{agent.replace('-', '_')}.edits").TOOLS:
            for action in edits.actions(agent, tool, json.dumps(arguments)):
                assert isinstance(action, Commit) or isinstance(action.path, str)


@pytest.mark.parametrize(
    ("has_inner_call", "output", "expected"),
    [
        (True, "Script completed", [("apply_patch", "certain")]),
        (False, "Script completed", [("exec", "likely")]),
        (False, "Script completed\napply_patch verification failed: no such line", []),
    ],
)
def test_a_patch_in_a_cell(project, has_inner_call, output, expected):
    project.put("calc.py", NEW)
    rollout = Rollout(cwd=str(project.folder)).begin(2)
    source = f"const patch = {json.dumps(PATCH)};\ntext(await tools.apply_patch(patch));"
    rollout.item("custom_tool_call", name="exec", call_id="call_1", input=source)
    if has_inner_call:
        changes = {str(project.folder / "calc.py"): {"type": "update", "unified_diff": HUNK}}
        rollout.completed("FileChange", id="exec-1", changes=changes, status="completed")
    rollout.item("custom_tool_call_output", call_id="call_1", output=output)
    feed.files(project.store, project.records, rollout)

    found = project.blame("calc.py", 2).matches

    assert [(each.tool, each.confidence) for each in found] == expected
    assert all(each.prompt == "Fix it." for each in found)
    assert project.who("calc.py", 1) == []


def test_another_packages_adapter_tells_its_own_edits(monkeypatch):
    def own(self, tool, arguments):
        return [Edit(arguments["to"], None, arguments["text"])]

    adapter = type("P", (Pico,), {"edits": own, "failed_edits": ("no room",)})
    monkeypatch.setitem(registry.ADAPTERS, "pico", Guarded(adapter()))
    assert edits.of_call("pico", "put", '{"to": "a.py", "text": "x"}') == [Edit("a.py", None, "x")]
    assert edits.of_call("pico", "put", "{}") == []
    assert edits.failed_inside("pico", lambda: "There is no room.")
