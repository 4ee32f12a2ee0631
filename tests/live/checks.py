"""What must hold at the end of any recorded run."""


def assert_recorded(provevi, model, prompts, **others):
    """One session's totals are what the model served, and the store verifies."""
    provevi.wait_for_empty_inbox()
    expected = model.totals() | {"sessions": 1, "prompts": prompts, "incomplete_calls": 0} | others
    totals = provevi.totals()
    totals["tokens"] = {name: totals["tokens"][name] for name in expected["tokens"]}
    assert {name: totals[name] for name in expected} == expected
    assert provevi.ask("verify")["ok"]
