"""Nothing has an id, but both routes number the steps of a conversation in the same way."""

AGENT = "antigravity"


def turn(conversation: str, step: int) -> str:
    return f"turn:{conversation}:{step}"


def model_call(conversation: str, step: int) -> str:
    return f"call:{conversation}:{step}"


def result(conversation: str, step: int) -> str:
    """A tool call, by the step that holds its result."""
    return f"result:{conversation}:{step}"


def subagent(conversation: str) -> str:
    return f"subagent:{conversation}"
