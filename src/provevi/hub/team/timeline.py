"""One member's sessions and objectives over a period."""

from collections.abc import Iterator

from msgspec.structs import asdict

from provevi.api import objectives
from provevi.api.store import Store, query
from provevi.hub import presence
from provevi.hub.hub import Hub
from provevi.hub.team import board
from provevi.index import selection, stretches, totals
from provevi.index.selection import FOREVER_MS, SessionRow, to_time
from provevi.index.totals import Sum
from provevi.model.hub import Member
from provevi.model.team import Doing, Lane, Stretch, Timeline
from provevi.model.views import Filters, Totals

MOST_OBJECTIVES = 100


@query
def timeline(
    store: Store, hub: Hub, member: Member, since: str | None, until: str | None, limit: int | None
) -> Timeline:
    db, whole = store.index.db, Sum()
    chosen = store.select(Filters(since=since, until=until), erased_too=True)
    tallies = list(totals.tallies(db, chosen, store.prices(), "NULL"))
    for tally in tallies:
        whole.add(tally)
    now, spent = doings(store, hub, member), {tally.session for tally in tallies}
    states = {each.id: each.state for each in now}
    visible = selection.session_rows(db)

    def turns(row: SessionRow) -> Iterator[Stretch]:
        is_busy = states.get(row.name, "idle") != "idle"
        return stretches.turns(db, row, chosen.since_ms, chosen.until_ms, is_busy)

    # A turn can last through a period without starting anything in it.
    rows = [
        row
        for row in visible
        if row.id in spent
        or ((row.last_ms >= chosen.since_ms or row.name in states) and any(turns(row)))
    ]
    shown = {row.id: row for row in rows[:limit]}
    views = totals.views(db, shown, (tally for tally in tallies if tally.session in shown))
    return Timeline(
        member=member.name,
        state=now[0].state if now else "idle",
        since=to_time(chosen.since_ms),
        until=to_time(chosen.until_ms) if chosen.until_ms < FOREVER_MS else None,
        totals=Totals(**whole.fields()),
        sessions=[
            Lane(**asdict(view), state=states.get(row.name), turns=list(turns(row)))
            for row, view in zip(shown.values(), views, strict=True)
        ],
        total=len(rows),
        objectives=objectives.listing(
            store, since=since, until=until, limit=MOST_OBJECTIVES
        ).objectives,
        last_active_at=to_time(max((row.last_ms for row in visible), default=0)),
    )


@query
def doings(store: Store, hub: Hub, member: Member) -> list[Doing]:
    return board.doings(store, presence.reports(hub, member).get(member.id, {}))
