"""Which sessions are live, and whether each is idle, working, or blocked on a person."""

from collections.abc import Iterator
from typing import NamedTuple

from provevi import clock
from provevi.database import Connection
from provevi.index import claims, locality, sessions
from provevi.index.aliases import load_aliases, resolve
from provevi.index.locality import Reported
from provevi.index.selection import SessionRow
from provevi.index.sessions import SessionState
from provevi.model.facts import DECIDED_MS, PERMISSION_REQUEST, PROMPT, Fact
from provevi.model.views import State

# Without a process to ask, a session is live until it has been silent for this long.
SILENCE_MS = 5 * 60 * 1000
UNHOOKED_MS = 60_000  # Work this long after the last hook is that of a process without hooks.
UNHEARD_MS = 30_000  # On a hub, what has been silent for this long is idle.
LONGEST_MS = 30 * 86_400_000


class Live(NamedTuple):
    state: State
    since_ms: int  # When its process opened it; what is unfinished from before stays so.


class _Turn(NamedTuple):
    at_ms: int
    hooked_ms: int  # When a hook said that it began, or 0.
    is_blank: bool  # It is open, and has no prompt.

    def awaits_hooks(self, now_ms: int) -> bool:
        return self.is_blank and not self.hooked_ms and now_ms - self.at_ms < UNHOOKED_MS


def live_sessions(db: Connection, rows: list[SessionRow]) -> Iterator[tuple[SessionRow, Live]]:
    reported = locality.reported(db)
    for row in rows:
        if (since_ms := _since_ms(db, row, SILENCE_MS, reported)) is not None:
            told = None if reported is None else reported.get(row.name) or _silence(db, row)
            yield row, Live(told or _state(db, row, since_ms), since_ms)


def awaited(db: Connection, row: SessionRow) -> Fact | None:
    """Return the latest tool call that a person is asked about."""
    query = "SELECT claims FROM activities WHERE session = ? AND open ORDER BY at_ms DESC, id"
    for (saved,) in db.execute(query, (row.id,)):
        if (wait := claims.derive(claims.decode(saved), row.name)).name == PERMISSION_REQUEST:
            return _open_call(db, row, wait.parent) if wait.parent else None
    return None


def _silence(db: Connection, row: SessionRow) -> State | None:
    """With no heartbeat, a hub can't tell a long tool call from a machine that is off."""
    query = """
        SELECT max(recorded_ms) FROM sources JOIN session_sources ON source = id WHERE session = ?
    """
    heard_ms = db.execute(query, (row.id,)).get or 0
    return None if clock.now_ms() - heard_ms < UNHEARD_MS else "idle"


def live_since_ms(db: Connection, row: SessionRow, silence_ms: int) -> int | None:
    return _since_ms(db, row, silence_ms, locality.reported(db))


def _since_ms(
    db: Connection, row: SessionRow, silence_ms: int, reported: Reported | None
) -> int | None:
    now_ms = clock.now_ms()
    if row.last_ms < now_ms - LONGEST_MS:
        return None
    state, is_live = sessions.state_of(db, row.id), abs(now_ms - row.last_ms) < silence_ms
    if _is_running(state) if reported is None else row.name in reported:
        is_live = True
    elif (state.pid or state.process == "ended") and row.last_ms < state.process_ms + UNHOOKED_MS:
        turn = _turn_before(db, row, row.last_ms + 1)  # The next process may be about to report.
        is_next = turn and turn.at_ms > state.process_ms and turn.awaits_hooks(now_ms)
        return turn.at_ms if turn and is_next else None
    return _start_ms(db, row, state) if is_live else None


def _start_ms(db: Connection, row: SessionRow, state: SessionState) -> int:
    """An agent may report its start only from inside its first turn, which then is the start."""
    start_ms = state.process_started_ms
    if not (turn := _turn_before(db, row, start_ms)):
        return start_ms
    is_own = turn.hooked_ms >= start_ms or (
        state.process == "started" and turn.awaits_hooks(start_ms)
    )
    return turn.at_ms if is_own else start_ms


def _turn_before(db: Connection, row: SessionRow, end_ms: int) -> _Turn | None:
    query = """
        SELECT at_ms, open, claims FROM activities
        WHERE session = ? AND at_ms < ? AND kind = 'turn' ORDER BY at_ms DESC, open DESC, id LIMIT 1
    """
    if not (saved := db.execute(query, (row.id, end_ms)).get):
        return None
    found = claims.decode(saved[2])
    hooked = filter(None, (claim.fact.started_ms for claim in found if claim.route == "hook"))
    is_blank = saved[1] and claims.derive(found, row.name).name != PROMPT
    return _Turn(saved[0], min(hooked, default=0), bool(is_blank))


def _is_running(state: SessionState) -> bool:
    return bool(state.process != "ended" and state.pid and _is_alive(state.pid, state.process_ms))


def _is_alive(pid: int, seen_ms: int) -> bool:
    import psutil

    try:
        process = psutil.Process(pid)
        reused = process.create_time() > seen_ms / 1000 + 5  # Start times are coarse.
        return not reused and process.status() != psutil.STATUS_ZOMBIE
    except (psutil.Error, OverflowError):
        return False


def _state(db: Connection, row: SessionRow, since_ms: int) -> State:
    recent = "FROM activities WHERE session = ? AND at_ms >= ?"
    turn_ms, turn_open = db.execute(
        f"SELECT at_ms, open {recent} AND kind = 'turn' ORDER BY at_ms DESC, open DESC LIMIT 1",
        (row.id, since_ms),
    ).get or (since_ms, None)
    unfinished = [
        claims.derive(claims.decode(saved), row.name)
        for (saved,) in db.execute(f"SELECT claims {recent} AND open", (row.id, since_ms))
    ]
    # A background subagent outlives its turn. Anything else that is unfinished died with it.
    threads = {fact.key for fact in unfinished if fact.kind == "subagent"}
    current = [
        fact
        for fact in unfinished
        if fact.thread in threads or (turn_open != 0 and (fact.started_ms or 0) >= turn_ms)
    ]
    if any(fact.name == PERMISSION_REQUEST and _undecided(db, row, fact) for fact in current):
        return "blocked"
    return "working" if threads or current else "idle"


def _undecided(db: Connection, row: SessionRow, wait: Fact) -> bool:
    if not wait.parent:
        return True
    fact = _open_call(db, row, wait.parent)
    return fact is not None and DECIDED_MS not in (fact.details or {})


def _open_call(db: Connection, row: SessionRow, key: str) -> Fact | None:
    call = claims.identify(row.agent, key)
    saved = db.execute(
        "SELECT claims FROM activities WHERE id = ? AND open",
        (resolve(load_aliases(db, [call]), call),),
    ).get
    return claims.derive(claims.decode(saved), row.name) if saved else None
