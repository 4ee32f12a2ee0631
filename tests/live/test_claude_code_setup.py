"""Managed settings, judged by the real Claude Code."""

import json
from collections import Counter
from pathlib import Path

import pytest

from tests.live.anthropic_model import say
from tests.live.sandbox import HOME

pytestmark = pytest.mark.agents

POLICY = Path("/etc/claude-code/managed-settings.json")


def one_turn(provevi, claude, model):
    session = claude.run(model.script("Say hello.", say("Hello.")))
    hooks = [hook for hook in provevi.hooks() if hook["session_id"] == session]
    return Counter(hook["hook_event_name"] for hook in hooks)


def test_a_user_who_ran_setup_earlier_is_recorded_once(provevi, claude, model):
    expected = one_turn(provevi, claude, model)
    assert expected["UserPromptSubmit"] == 1

    provevi.run("setup", "--scope", "managed", "--yes")
    assert one_turn(provevi, claude, model) == expected
    assert provevi.ask("doctor")["ok"]

    provevi.run("uninstall", "--scope", "managed", "--yes")
    assert one_turn(provevi, claude, model) == expected


def test_the_drop_in_works_beside_a_policy_that_allows_only_managed_hooks(
    bare_provevi, claude, model
):
    POLICY.write_text(json.dumps({"allowManagedHooksOnly": True}))
    bare_provevi.run("setup", "--scope", "managed", "--yes")
    (HOME / ".claude/settings.json").write_text(json.dumps({"disableAllHooks": True}))

    assert one_turn(bare_provevi, claude, model)["Stop"] == 1
    assert bare_provevi.ask("doctor")["ok"]
