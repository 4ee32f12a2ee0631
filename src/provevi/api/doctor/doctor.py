"""Check that recording works, and name the fix for what doesn't."""

import os
import re
import shlex
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from provevi import config, install, losses
from provevi.agents import faults
from provevi.agents.adapter import Adapter
from provevi.agents.registry import ADAPTERS
from provevi.api import importing, membership, recording, shared_hooks
from provevi.api.doctor import anchoring_checks, plugin_checks
from provevi.api.setup import Setup
from provevi.api.setup.registered import can_register, registrations
from provevi.api.store import Store, query
from provevi.api.verifying import verifying
from provevi.capture import address, daemon, discovery, markers, open_folders, spool
from provevi.capture.files import FileRecorder
from provevi.capture.gate import Gate
from provevi.database import DatabaseError
from provevi.errors import ProveviError
from provevi.home import Home
from provevi.index import health
from provevi.index.selection import to_time
from provevi.ledger import checkpoints
from provevi.limits import MIB
from provevi.model.health import Check, Diagnosis
from provevi.model.plans import Obstacle
from provevi.model.records import Route
from provevi.model.wording import count

LOW_DISK_BYTES = 200 * MIB
STALE_INBOX_SECONDS = 120

Checks = Iterator[Check]


def diagnose(home: Home) -> Diagnosis:
    steps: list[tuple[str, Callable[[Home], Checks]]] = [
        ("config", _config),
        ("store", _store),
        ("recorder", _recorder),
        *((agent.id, partial(_agent, agent=agent)) for agent in ADAPTERS.values()),
        ("adapters", plugin_checks.checks),
        ("destinations", _destinations),
        ("anchors", anchoring_checks.checks),
        ("hub", membership.checks),
        ("losses", _losses),
    ]
    checks: list[Check] = []
    for name, step in steps:
        try:
            checks.extend(step(home))
        except (ProveviError, OSError, DatabaseError) as error:
            checks.append(Check(name, "problem", str(error), "Mend that, and run `doctor` again."))
    return Diagnosis(all(check.ok for check in checks), checks)


@query
def last_recorded_ms(store: Store) -> dict[tuple[str, Route], int]:
    return health.last_recorded_ms(store.index.db)


def _config(home: Home) -> Checks:
    settings = config.load(home.config)
    settings.usage.zone()
    Gate(home)  # Compiles the user's patterns.
    yield Check("config", "ok", str(home.config) if home.config.exists() else "The defaults apply.")
    if not settings.privacy.redact:
        fix = f"Remove `redact = false` from {home.config}."
        yield Check("secrets", "warning", "Secrets are stored as they are.", fix)


def _store(home: Home) -> Checks:
    with Store(home) as store:
        if problems := verifying.verify(store).problems:
            message = f"The ledger isn't intact: {problems[0].what}."
            yield Check("store", "problem", message, "`provevi verify` names the entries.")
            return
        checkpoints.check_signing_key(store.ledger)
        store.sign()
        entries = count(store.ledger.end(), "entry", "entries")
        yield Check("store", "ok", f"{entries} in {home.path}, signed and verified.")
        unreadable, unknown, notices = importing.unread_entries(store)
        files = FileRecorder(store.ledger)
        files.changes(map(str, discovery.history_folders()))
    if notices:
        message = f"{unreadable:,} unreadable and {unknown:,} unknown records are kept. "
        message += f"The first is entry {notices[0].seq}: {notices[0].what}"
        yield Check("records", "warning", message, "A later provevi may read them.")
    if files.report.failed:
        yield Check("files", "problem", "Some session files can't be read.", "provevi import")
    if home.unscrubbed.exists():
        message = "An erasure hasn't finished, so erased bytes may still be in the store's files."
        yield Check("erasure", "problem", message, "Unless it is still running, run it again.")
    if home.path.stat().st_mode & 0o077:
        yield Check(
            "store", "problem", "Other users can enter the store.", f"chmod 700 {home.path}"
        )
    disk = os.statvfs(home.path)
    if (free := disk.f_bavail * disk.f_frsize) < LOW_DISK_BYTES:
        yield Check(
            "disk", "warning", f"Only {free // MIB} MiB are free.", "Make room on the disk."
        )
    if waiting := [path for path in spool.waiting(home) if _age(path) > 60]:
        message = f"{len(waiting):,} events can't leave the spool."
        yield Check("spool", "problem", message, f"See {home.log}.")
    left = [path for agent in ADAPTERS for path in home.inbox(agent).glob("*")]
    left += home.run_inboxes.glob("*/*/*")
    if stale := [p for p in left if _age(p) > STALE_INBOX_SECONDS and not open_folders.is_open(p)]:
        message = f"{len(stale):,} raw bodies, with their secrets, lie in {stale[0].parent}."
        yield Check("inbox", "problem", message, "Mend the other problems, or delete them.")


def _recorder(home: Home) -> Checks:
    process = daemon.find(home)
    if not process:
        why = "It was stopped" if home.stopped.exists() else "It isn't running"
        message = f"{why}: hooks are spooled, files wait, and telemetry is lost."
        yield Check("recorder", "warning", message, "provevi up")
    elif not daemon.answers(home):
        message = f"Process {process.pid} doesn't answer, so each hook takes its slow path."
        yield Check("recorder", "problem", message, "provevi up")
    elif recording.runs_old_code(home, process):
        message = f"Version {process.version} runs, and provevi has been upgraded since it started."
        yield Check("recorder", "warning", message, "provevi up")
    elif process.port is None:
        message = f"Another program has port {address.kept_port(home)}, and gets the telemetry."
        yield Check("recorder", "problem", message, "provevi setup")
    else:
        yield Check("recorder", "ok", f"Process {process.pid}, at {address.url(process.port)}.")


def _agent(home: Home, agent: Adapter) -> Checks:
    found = registrations(home, agent)
    fix = f"provevi setup --agent {agent.id}"
    if not found:
        if can_register(agent):
            Setup(home, [agent.id])  # Raises for whatever would keep the fix from working.
            message = "Not registered: only its session files are recorded."
            yield Check(agent.id, "warning", message, fix)
        elif agent.is_present():
            yield Check(agent.id, "ok", "Recorded from its session files.")
        return
    obstacles = [obstacle for each in found for obstacle in each.obstacles]
    for each in found:
        yield from _registration(home, agent, each)
        for shared in shared_hooks.find(agent, each.scope, each.events, each.strict):
            yield Check(agent.id, "warning", f"{each.path}: {shared.problem}", shared.fix)
    if all(each.scope == "managed" for each in found):
        message = "Managed settings hold no token, so side calls and timings aren't recorded."
        yield Check(f"{agent.id} otlp", "warning", message, fix)
    for obstacle in dict.fromkeys([*obstacles, *agent.obstacles(Path.cwd())]):
        yield obstacle_check(agent, obstacle)
    with Store(home) as store:
        last = last_recorded_ms(store)
    for route in agent.reports:
        at = to_time(last.get((agent.id, route)))
        when = f"Last recorded at {at.astimezone():%Y-%m-%d %H:%M}." if at else "Nothing yet."
        yield Check(f"{agent.id} {route}", "ok", when)


def _registration(home: Home, agent: Adapter, found: install.Registration) -> Checks:
    again = f"provevi setup --agent {agent.id} --scope {found.scope}"
    if found.chosen:
        again = f"provevi setup --agent {agent.id} --settings-file {shlex.quote(found.path)}"
    if found.scope == "managed":  # It may well run another installation.
        mark = re.escape(recording.wiring(home, agent, 1, "").hook_mark)
        clients = re.findall(rf"(?<= ')/[^']*{mark}|(?<= )/\S*{mark}", " ".join(found.commands))
        if gone := [path for path in clients if not os.access(path, os.R_OK)]:
            message = f"The hooks in {found.path} run {gone[0]}, which you can't read."
            yield Check(agent.id, "problem", message, f"As administrator: {again}")
            return
    elif found.outdated:
        message = f"The hooks in {found.path} are for another version, installation or store."
        yield Check(agent.id, "problem", message, again)
    elif found.missing and not found.events:
        yield Check(agent.id, "problem", "provevi's hooks are no longer registered.", again)
    if found.events and (found.scope == "managed" or not found.outdated):
        mode = f"Strict mode is {'on' if found.strict else 'off'}."
        yield Check(agent.id, "ok", f"{count(len(found.events), 'hook')} in {found.path}. {mode}")
    if found.telemetry == "stale":
        message = "The telemetry settings that `setup` wrote are out of date."
        yield Check(f"{agent.id} otlp", "problem", message, again)
    elif found.telemetry in ("foreign", "absent"):
        is_off = found.telemetry == "absent"
        where = "is off" if is_off else "follows your own settings"
        message = f"Its telemetry {where}, so side calls and timings aren't recorded."
        yield Check(f"{agent.id} otlp", "warning", message, again if is_off else None)


def obstacle_check(agent: Adapter, found: Obstacle) -> Check:
    message = f"{found.path}: {found.problem}"
    return Check(agent.id, "warning" if found.bypassed else "problem", message, found.fix)


def _destinations(home: Home) -> Checks:
    if home.may_have_destinations():
        from provevi.api.doctor import delivery_checks

        yield from delivery_checks.checks(home)


def _losses(home: Home) -> Checks:
    found = recording.recent_losses(home)
    for what, number in Counter(loss.what for loss in found).items():
        latest = [loss for loss in found if loss.what == what][-1]
        when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(latest.at_ms / 1000))
        times = f", and at least {count(number - 1, 'time')} before" if number > 1 else ""
        fix = "Session files still hold the conversation. Dismiss this with `doctor --dismiss`."
        yield Check("losses", "problem", f"At {when}{times}: {what}.", fix)
    if not found:
        yield Check("losses", "ok", "None in the last week.")


def dismiss_losses(home: Home) -> None:
    with suppress(*markers.FAULTS), Store(home) as store:
        markers.write_losses(store.ledger)  # The audit still knows of them.
    faults.dismiss(home.path)
    for loss in losses.noted(home.path):
        loss.path.unlink(missing_ok=True)
    if home.may_have_destinations():
        from provevi.api import delivery

        delivery.dismiss_refusals(home)


def _age(path: Path) -> float:
    try:
        return time.time() - path.stat().st_mtime
    except FileNotFoundError:
        return 0
