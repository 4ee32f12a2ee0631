"""Play the script, and record it the way that real sessions are recorded."""

import os
import random
import tomllib
from importlib import resources
from pathlib import Path

import msgspec
from msgspec import Struct

from provevi import clock
from provevi.agents.scenes import Performance, Scene, writer_for
from provevi.api import anchoring, importing
from provevi.api.erasing.sessions import SessionErasure
from provevi.api.store import Store
from provevi.api.verifying import verifying
from provevi.capture import hooks, intake
from provevi.capture.gate import Gate
from provevi.demo.props import Project

DAY_MS = 86_400_000
# Put together here, so that no scanner takes the script for a leak.
SECRET = "sk_live_" + random.Random(1).randbytes(12).hex()


class Script(Struct, forbid_unknown_fields=True):
    projects: dict[str, Project]
    scenes: list[Scene]


def record(store: Store, user: Path) -> None:
    """Write the agents' files below `user`, and take them in. The live session is this process."""
    *past, live = _perform()
    _take_in(store, user, past)
    for each in past:
        if reason := each.scene.erased_because:
            SessionErasure(store, each.session, reason).carry_out()
    anchoring.add(store, "sample", anchoring.folder(store.home, user / "checkpoints", 3600))
    verifying.verify_home(store.home, None, verifying.OFFLINE, deep=False)
    _take_in(store, user, [live], os.getpid())
    store.refresh()


def _perform() -> list[Performance]:
    text = resources.files(__package__).joinpath("script.toml").read_text("utf-8")
    script = msgspec.convert(tomllib.loads(text.replace("<secret>", SECRET)), Script)
    now_ms, played = clock.now_ms(), []
    for scene in script.scenes:
        project, writer = script.projects[scene.project], writer_for(scene.agent)
        _fill_files(scene, project)
        instructions = project.instructions()
        rehearsal = writer(scene, instructions, 0)
        rehearsal.play()
        start_ms = now_ms - round(scene.days_ago * DAY_MS) - rehearsal.now_ms
        played.append(writer(scene, instructions, start_ms))
        played[-1].play()
    return played


def _fill_files(scene: Scene, project: Project) -> None:
    for call in (call for step in scene.steps for call in step.calls):
        if call.read and not call.output:
            call.output = project.source(call.read)
        if call.delegate:
            _fill_files(call.delegate, project)


def _take_in(store: Store, user: Path, played: list[Performance], pid: int | None = None) -> None:
    gate, paths = Gate(store.home), []
    for each in played:
        for name, lines in each.files.items():
            paths.append(path := user / name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(msgspec.json.Encoder().encode_lines(lines))
        for at_ms, fields in each.hooks:
            size = len(payload := msgspec.json.encode(fields))
            agent = each.scene.agent
            firing = hooks.Firing(os.urandom(16), at_ms, pid, size, size, agent, "", payload)
            if delivery := hooks.admit(gate, firing)[0]:
                intake.deliver(store.ledger, delivery, 1000)
    importing.import_files(store, paths)
