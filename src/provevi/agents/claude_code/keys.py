"""The keys under which the routes speak of one thing, so that the index can join them.

A model call is its message, which survives forks and copies; the request id is an alias. A turn
is its transcript line, since a fork rewrites prompt ids; the prompt id is an alias.
"""

from zlib import crc32

from provevi.agents.common import nth

AGENT = "claude-code"


def prompt(prompt_id: str | None) -> str | None:
    return f"prompt:{prompt_id}" if prompt_id else None


def message(message_id: str) -> str:
    return f"message:{message_id}"


def request(request_id: str) -> str:
    return f"request:{request_id}"


def ordered_body(session: str, name: str) -> str:
    return f"inline:{session}:{name}"


def subagent(session: str, agent_id: str) -> str:
    # Older versions have ids of seven digits, which repeat across a long history.
    return f"agent:{agent_id}" if len(agent_id) > 16 else f"agent:{session}:{agent_id}"


def output_file(path: str) -> str:
    return "output:" + "/".join(path.replace("\\", "/").split("/")[-3:])


def said(counts: dict[str, int], session: str, text: str) -> str:
    """For records without a prompt id: a blocked prompt, and the hooks of older versions."""
    return f"said:{session}:{nth(counts, format(crc32(text.strip().encode()), 'x'))}"


def compaction(counts: dict[str, int], session: str, prompt_id: str | None) -> str:
    return nth(counts, f"compaction:{prompt_id or session}")
