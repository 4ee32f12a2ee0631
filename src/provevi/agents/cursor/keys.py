"""The keys under which hooks and transcripts meet. They share no id but the conversation's."""

from hashlib import blake2b

from provevi.agents import common

AGENT = "cursor"
ALL_CALLS = "all calls of the turn"


def said(counts: dict[str, int], session: str, prompt: str) -> str:
    """A turn, by its prompt and how often that was sent before."""
    return f"said:{session}:{common.nth(counts, checksum(prompt.strip()))}"


def calls(turn: str) -> str:
    """All the model calls of a turn, which nothing tells apart."""
    return f"calls:{turn}"


def subagent(session: str, name: str) -> str:
    return f"subagent:{session}:{name}"


def checksum(text: str) -> str:
    """Too short to confirm a guess at a secret that was erased."""
    return blake2b(text.encode(), digest_size=4).hexdigest()
