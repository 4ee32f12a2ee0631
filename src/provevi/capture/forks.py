"""Learn whose context a session starts with. A fork's hooks say that it is one, but not of what."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from provevi.agents.adapter import Adapter, HookContext
from provevi.capture import compressed, discovery
from provevi.limits import MIB
from provevi.privacy.places import Places

OPENING_BYTES = 2 * MIB


def trace_start(places: Places, agent: Adapter, context: HookContext, pid: int | None) -> None:
    """Ask the session's file and the agent's command line. A resumed session may be a fork too."""
    if not (session := context.session):
        return
    parents = set()
    if context.forked:
        places.note_fork(session)
        parents = agent.parents_in_command(_command_of(pid))
    for opening in _openings(context.files or _files_of(agent, session)):
        parents |= agent.parents_in(opening)
    trace(places, agent, session, parents)


def trace(
    places: Places, agent: Adapter, session: str, parents: set[str], below: Iterable[str] = ()
) -> None:
    """The store may never have met a parent, so its file is asked where it was, and whose it is."""
    below = {session, *below}
    for parent in parents - below:
        for opening in _openings(_files_of(agent, parent)):
            places.allows(parent, agent.working_folders(opening))
            trace(places, agent, parent, agent.parents_in(opening), below | parents)
    places.inherit(session, *parents)


def _files_of(agent: Adapter, session: str) -> Iterator[str]:
    for folder in agent.history_folders():
        paths = discovery.walk(str(folder), [])
        yield from (path for path in paths if session in os.path.basename(path))


def _openings(paths: Iterable[str | Path]) -> Iterator[bytes]:
    for path in filter(os.path.isfile, paths):
        with suppress(OSError), compressed.open_plain(str(path)) as file:
            yield file.read(OPENING_BYTES)


def _command_of(pid: int | None) -> list[str]:
    import psutil

    with suppress(psutil.Error):
        return psutil.Process(pid).cmdline() if pid else []
    return []
