"""Threads that Codex starts for itself. Outside rollouts, only their prompts say whose they are."""

import re

from provevi.agents.codex import keys
from provevi.model.facts import SessionFact

_TITLE = re.compile(r"Generate a concise, single-line task title.{0,2000}?\nUser prompt:\n", re.S)
_REVIEW = "The following is the Codex agent history"
_REVIEWED = re.compile(r"^Reviewed Codex session id: ([\w-]+)$", re.M)


def recognise(thread: str, prompt: str, at_ms: int) -> tuple[str, SessionFact] | None:
    """Return a side thread's purpose, and its place."""
    if title := _TITLE.match(prompt):
        place = keys.openings(prompt[title.end() :], at_ms)[1]
        return "title", SessionFact(thread, at_ms, visits=place)
    if prompt.startswith(_REVIEW) and (reviewed := _REVIEWED.findall(prompt)):
        return "guardian", SessionFact(thread, part_of=reviewed[-1])
    return None


def invite(thread: str, first_prompt: str, at_ms: int) -> SessionFact:
    """Ask for the title thread that quotes this prompt at about this time."""
    return SessionFact(thread, at_ms, invites=keys.openings(first_prompt, at_ms))
