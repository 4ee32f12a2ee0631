"""Who is blocked, working or idle, and on what."""

from collections.abc import Iterable
from datetime import datetime
from operator import attrgetter

from provevi import clock
from provevi.api.store import Store
from provevi.hub import presence
from provevi.hub.mirror import flagging
from provevi.hub.presence import URGENCY, Report
from provevi.hub.team.opening import Team
from provevi.hub.team.part import Part
from provevi.index import live, objectives, selection
from provevi.index.selection import SessionRow, to_time
from provevi.index.totals import Sum
from provevi.model.team import Board, Doing, FlaggedMachine, OpenObjective, Standing
from provevi.model.views import Filters, Totals

MOST_OBJECTIVES = 20


def board(team: Team) -> Board:
    now, reports = datetime.now(team.zone), presence.reports(team.hub)
    today = Filters(since=now.date().isoformat(), until=now.date().isoformat())

    def stand(part: Part) -> tuple[Standing, Sum]:
        chosen, spent = part.select(today, erased_too=True), Sum()
        spent.add_all(part.tallies(chosen))
        visible = part.memo.outlines.visible.values()
        courses = [each for each in objectives.load(part.db).values() if each.is_open]
        courses.sort(key=lambda each: -each.periods[-1].since_ms)
        standing = Standing(
            name=part.name,
            last_active_at=to_time(
                max(map(attrgetter("last_ms"), chosen.sessions.values()), default=0)
            ),
            sessions=doings(part.store, reports.get(part.member.id, {}), visible),
            objectives=[OpenObjective(each.id, each.title) for each in courses[:MOST_OBJECTIVES]],
            today=Totals(**spent.fields()),
            flags=flags(part.store),
        )
        spent.sessions = {(part.name, session) for _, session in spent.sessions}
        return standing, spent

    answers = team.each(stand)
    found = {part.name: stood for part, (stood, _) in answers}
    whole = Sum.of([spent for _, (_, spent) in answers])
    unread = {each.member for each in team.left_out}
    for member in team.members:
        if not (standing := found.get(member.name)):  # Presence needs no store.
            told = map(_told, reports.get(member.id, {}).values())
            standing = found[member.name] = Standing(
                name=member.name,
                sessions=sorted(told, key=_order),
                today=None if member.name in unread else Totals(**Sum().fields()),
            )
        standing.is_connected, standing.is_revoked = member.id in reports, bool(member.revoked_at)
        if standing.sessions and (first := standing.sessions[0]).state != "idle":
            standing.state, standing.since = first.state, first.since
    zone = str(team.zone or now.astimezone().tzname())
    return Board(
        sorted(found.values(), key=_place),
        Totals(**whole.fields()),
        now.date(),
        zone,
        team.left_out,
    )


def doings(
    store: Store, reports: dict[str, Report], rows: Iterable[SessionRow] | None = None
) -> list[Doing]:
    """Return the live sessions, most urgent first. Call it within a snapshot."""
    db, since_ms = store.index.db, clock.now_ms() - live.SILENCE_MS
    rows = selection.session_rows(db) if rows is None else rows
    rows = [row for row in rows if row.last_ms >= since_ms or row.name in reports]
    found = {name: _told(report) for name, report in reports.items()}
    unreported = [row for row in rows if row.name not in reports]
    for row, now in live.live_sessions(db, unreported) if unreported else ():
        found[row.name] = Doing(
            id=row.name, agent=row.agent, state=now.state, since=None, machine=None
        )
    for row in rows:
        if doing := found.get(row.name):
            _describe(store, doing, row)
    return sorted(found.values(), key=_order)


def flags(store: Store) -> list[FlaggedMachine]:
    return flagging.latest(store.ledger)


def _told(report: Report) -> Doing:
    name, agent, state, since_ms, machine = report
    return Doing(id=name, agent=agent, state=state, since=to_time(since_ms), machine=machine)


def _describe(store: Store, doing: Doing, row: SessionRow) -> None:
    doing.is_recorded, doing.project, doing.title = True, row.project, row.title
    doing.last_active_at = to_time(row.last_ms)
    if doing.state == "blocked" and (call := live.awaited(store.index.db, row)):
        doing.waits_for = ": ".join(filter(None, (call.name, call.summary)))


def _order(doing: Doing) -> tuple[int, float, str]:
    """The longest blocked or working, and the last to turn idle."""
    seconds = at.timestamp() if (at := doing.since or doing.last_active_at) else 0
    return URGENCY[doing.state], -seconds if doing.state == "idle" else seconds, doing.id


def _place(each: Standing) -> tuple[int, bool, float, str]:
    """Only waiting orders by time, so that other rows stay where they are."""
    waiting = each.since.timestamp() if each.since and each.state == "blocked" else 0
    return URGENCY[each.state], each.is_revoked, waiting, each.name.casefold()
