"""What must hold at the end of any recorded run."""


def assert_recorded(provevi, model, prompts, **others):
    """One session's totals are what the model served, and the store verifies."""
    provevi.wait_for_empty_inbox()
    expected = model.totals() | {"sessions": 1, "prompts": prompts, "incomplete_calls": 0} | others
    totals = provevi.totals()
    totals["tokens"] = {name: totals["tokens"][name] for name in expected["tokens"]}
    assert {name: totals[name] for name in expected} == expected
    assert provevi.ask("verify")["ok"]


def paths(activities):
    """Where each model call and tool call stands in the tree, as in `turn/Agent/subagent/Read`."""
    by_id = {activity["id"]: activity for activity in activities}

    def path(activity):
        above = path(by_id[activity["parent"]]) if activity["parent"] else []
        return [*above, activity["name"] if activity["kind"] == "tool_call" else activity["kind"]]

    calls = [each for each in activities if each["kind"] in ("model_call", "tool_call")]
    return sorted("/".join(path(call)) for call in calls)
