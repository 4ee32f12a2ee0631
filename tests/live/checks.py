"""What must hold at the end of any recorded run."""

from tests.live.anthropic_model import TOKEN_FIELDS


def assert_recorded(provevi, model, prompts):
    """One session's totals are what the model served, and the store verifies."""
    provevi.wait_for_empty_inbox()
    expected = model.totals() | {"sessions": 1, "prompts": prompts, "incomplete_calls": 0}
    totals = provevi.totals()
    totals["tokens"] = {name: totals["tokens"][name] for name in TOKEN_FIELDS}
    assert {name: totals[name] for name in expected} == expected
    assert provevi.ask("verify")["ok"]
