"""Run a command and record its stream. Unlike a shell's pipeline, this ends when it does."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import NoReturn

from provevi.api import stream_tee
from provevi.api.stream_tee import STDIN, STDOUT, Copier
from provevi.api.streaming import Recording, splitter_of
from provevi.recorder.run import child


def run(
    agent: str, command: Sequence[str], warn: Callable[[str], None], folder: str | None
) -> NoReturn:
    """End this process as the command has ended."""
    streams = (STDOUT, STDIN) if splitter_of(agent).is_two_way(command) else (STDOUT,)
    stream_tee.fill_standard_streams()
    ways = [_divert(stream) for stream in streams]
    try:
        started = child.Child(command, os.environ)
    except OSError as error:
        warn(f"{command[0]}: {error.strerror}.")
        child.end_with(child.status_of(error))
    for stream in (STDIN, STDOUT):
        stream_tee.let_go(stream)
    copiers = [Copier(*way, Recording(agent, warn, folder)) for way in ways]
    status = started.wait()
    finishing = threading.Thread(target=_finish, args=[copiers], daemon=True)
    finishing.start()
    child.wait_for(finishing)
    if (fault := copiers[0].fault) and not status:
        raise fault
    child.end_with(status)


def _divert(stream: int) -> tuple[int, int]:
    """Put a pipe in a stream's place, for the command. Return what to copy from, and to."""
    original, (reading, writing) = os.dup(stream), os.pipe()
    theirs = reading if stream == STDIN else writing
    os.dup2(theirs, stream)
    os.close(theirs)
    return (original, writing) if stream == STDIN else (reading, original)


def _finish(copiers: list[Copier]) -> None:
    copiers[0].run_dry()  # A process that the command has left may keep its output open.
    for copier in copiers:
        copier.finish()
