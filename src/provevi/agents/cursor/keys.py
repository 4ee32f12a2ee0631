"""The keys under which hooks and transcripts meet. They share no id but the conversation's."""

from hashlib import blake2b

from provevi.agents import common

AGENT = "cursor"
ALL_CALLS = "all calls of the turn"


def said(counts: dict[str, int], session: str, prompt: str, at_least: int = 0) -> str:
    """A turn, by its prompt and how often that was sent before."""
    name = checksum(prompt.strip())
    counts[name] = max(counts.get(name, 0), at_least)
    return f"said:{session}:{common.nth(counts, name)}"


def tools_of(owner: str | None) -> str:
    """The topic of a turn's or a subagent's tool calls, or with neither of the session's."""
    return f"tool_calls:{owner}" if owner else "tool_calls"


def calls(turn: str) -> str:
    """All the model calls of a turn, which nothing tells apart."""
    return f"calls:{turn}"


def subagent(session: str, name: str) -> str:
    return f"subagent:{session}:{name}"


def checksum(text: str) -> str:
    """Too short to confirm a guess at a secret that was erased."""
    return blake2b(text.encode(), digest_size=4).hexdigest()
