"""Stand in for an agent's program, if only its arguments can turn its routes on.

A script meets the stand-in on PATH. A Node.js program, which tends to bring the agent along, is
led to it by `preload.cjs`.
"""

import errno
import json
import os
import shlex
import shutil
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

import provevi
from provevi.agents.registry import ADAPTERS
from provevi.home import open_private
from provevi.model.launches import Item, Launch, Run, Start
from provevi.recorder.run import child, environment
from provevi.recorder.run.environment import Environment

ON_PATH, SHIMS = "bin", "shims"
PRELOAD = Path(__file__).with_name("preload.cjs")


class Orders(Struct):
    agent: str
    run: Run
    variables: dict[str, str]  # The run's own, for a caller that hands on none.


def install(folder: Path, program: str, orders: Orders) -> list[Item]:
    """Return the changes to PATH."""
    saved = folder / SHIMS / f"{program}.json"
    saved.parent.mkdir(exist_ok=True)
    with open(saved, "wb", opener=open_private) as file:
        file.write(msgspec.json.encode(orders, enc_hook=str))
    # The script may have changed Python's variables, for programs of its own.
    places = [*sys.path[0 if sys.flags.safe_path else 1 :], str(Path(provevi.__file__).parents[1])]
    code = f"import sys; sys.path[:] = {places!a}; import {__name__} as shim; shim.main()"
    command = [sys.executable, "-I", "-S", "-c", code, str(saved)]
    _write_script(folder / SHIMS / program, command)
    if not shutil.which(program):
        return []  # A script must still be able to tell that it isn't installed.
    _write_script(folder / ON_PATH / program, [*command, program])
    return [Item("PATH", str(folder / ON_PATH), os.pathsep)]


def preload() -> Item:
    """The file is the package's, as Node.js refuses to start once it is gone."""
    return Item("NODE_OPTIONS", f"--require {json.dumps(str(PRELOAD), ensure_ascii=False)}", " ")


def arrange(
    launch: Launch, command: Sequence[str], variables: Environment
) -> tuple[list[str], Sequence[str]]:
    """Return the command that starts the real program, and any notes. Change `variables` for it."""
    ours = os.path.join(variables[environment.RUN_VARIABLE], ON_PATH)
    path = os.pathsep.join(folder for folder in os.get_exec_path(variables) if folder != ours)
    program = shutil.which(command[0], path=path)
    if not program and os.sep not in command[0]:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    try:
        start = launch.start and launch.start(command[1:])
    except Exception as error:  # The agent has to start, whatever its settings and arguments hold.
        note = f"{launch.program} starts without this run's settings ({type(error).__name__})."
        start = Start(command[1:], notes=[note], refusal="Its settings can't be understood")
    if start and start.refusal and variables.get(environment.OFF_VARIABLE):
        why = f"It isn't started, as its session couldn't be kept off the record. {start.refusal}"
        raise PermissionError(errno.EPERM, why)
    if not start:
        environment.leave_run(variables)
        variables.pop(environment.OFF_VARIABLE, None)
        return [program or command[0], *command[1:]], ()
    variables.update(start.variables)
    return [program or command[0], *start.arguments], start.notes


def main() -> None:
    _, saved, *command = sys.argv
    orders = msgspec.json.decode(Path(saved).read_bytes(), type=Orders, dec_hook=_to_path)
    launch = ADAPTERS[orders.agent].launch(orders.run)
    variables = orders.variables | dict(os.environ)
    environment.Changes(dict(launch.variables)).apply(variables)
    try:
        command, notes = arrange(launch, command, variables)
        for note in notes:
            _say(note)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these.
            signal.signal(number, signal.SIG_DFL)
        os.execve(command[0], command, variables)
    except OSError as error:
        _say(f"{command[0]}: {error.strerror}.")
        sys.exit(child.status_of(error))


def _write_script(path: Path, command: list[str]) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'))
    path.chmod(0o700)


def _to_path(kind: type, value: str) -> Path:
    return Path(value)


def _say(message: str) -> None:
    with suppress(OSError):
        print(f"provevi: {message}", file=sys.stderr, flush=True)
