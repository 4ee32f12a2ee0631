"""Make a run's folder and sockets, and work out the command and environment that use them."""

import os
import socket
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from provevi.agents.registry import ADAPTERS
from provevi.capture import address
from provevi.capture.run import folders
from provevi.errors import ProveviError
from provevi.home import RunHome, open_private
from provevi.model.launches import Launch, Run
from provevi.recorder.run import environment, shim
from provevi.recorder.run.environment import Changes


class Doors(NamedTuple):
    """They listen before the command starts. What comes early waits there."""

    hooks: socket.socket
    telemetry: socket.socket | None
    token: str


class Prepared(NamedTuple):
    doors: Doors
    variables: dict[str, str]
    launch: Launch | None  # Set if the command itself is an agent that needs arguments.
    notes: list[str]


def prepare(
    home: RunHome,
    command: Sequence[str],
    context: Mapping[str, str | None],
    recorded: bool,
    strict: bool = False,
) -> Prepared:
    """`context` holds the variables that place the command in its trace, or off the record."""
    if os.pathsep in str(home.path):
        raise ProveviError(f"The store's path, {home.path}, can't go on a list, as it has a colon.")
    folders.create(home, recorded=recorded)
    telemetry = address.listen(0) if recorded else None
    doors = Doors(address.listen_for_hooks(home), telemetry, os.urandom(24).hex())
    port = telemetry.getsockname()[1] if telemetry else 0
    own = {environment.RUN_VARIABLE: str(home.folder)}
    handed_on = {name: value for name, value in context.items() if value}
    changes = Changes(dict(own), environment.past_proxies() if recorded else [])
    launches = []
    for agent in ADAPTERS.values():
        run = Run(
            command=[os.fsencode(word).decode(errors="replace") for word in command],
            wiring=address.wiring(home, agent.id, port, doors.token, strict),
            store=home.path,
            folder=home.folder / agent.id,
            recorded=recorded,
        )
        launches.append(launch := agent.launch(run))
        _write_files(launch)
        changes.variables |= launch.variables
        changes.items += launch.items
        if launch.program and launch.start:
            orders = shim.Orders(
                agent.id, msgspec.structs.replace(run, command=()), own | handed_on
            )
            changes.items += shim.install(home.folder, launch.program, orders)
    if recorded:
        for folder in (home.run_inboxes.parent, home.run_inboxes, home.inboxes):
            folder.mkdir(mode=0o700, exist_ok=True)
    name = os.path.basename(command[0])
    direct = next((launch for launch in launches if launch.program == name), None)
    for launch in launches if strict else ():
        if launch.silencer and direct in (None, launch):
            raise ProveviError(f"{launch.silencer} keeps `{launch.program}` from running hooks.")
    if not direct:  # An agent's tools, such as a test suite, are left as they are.
        changes.items.append(shim.preload())
    variables = {name: os.environ[name] for name in os.environ if name not in context} | handed_on
    changes.apply(variables)
    with open(home.folder / environment.FILE, "wb", opener=open_private) as file:
        file.write(msgspec.json.encode(changes))
    notes = [note for launch in launches if direct in (None, launch) for note in launch.notes]
    return Prepared(doors, variables, direct if direct and direct.start else None, notes)


def _write_files(launch: Launch) -> None:
    for path, data in launch.files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
