"""Sum the roll-ups and price them. Every total that provevi shows comes from here."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from provevi.database import AMONG, Connection, among
from provevi.index import schema, sessions
from provevi.index.schema import SLOT_MS
from provevi.index.selection import CHOSEN, Selection, SessionRow, to_time
from provevi.model.facts import SUMMED, Usage
from provevi.model.views import (
    Session,
    SessionList,
    Tokens,
)
from provevi.pricing.prices import Prices

DAY_MS = 86_400_000
_USAGE_AT = 6 + len(schema.COUNTS)  # In a row of `_rows`.
_WHOSE, _COUNTS = attrgetter("member", "session"), attrgetter("counts")
_PARTIAL = schema.COUNTS.index("partial_calls")
_TOKENS = attrgetter(*Usage.__struct_fields__[:5])
_FIGURES = attrgetter("sessions", "models", "counts", "tokens", "cost", "unpriced", "has_sums")

N = TypeVar("N", int, float)


def _sum_of_known(counts: Sequence[N | None]) -> N | None:
    return None if counts.count(None) == len(counts) else sum(filter(None, counts))


class Sum:
    def __init__(self) -> None:
        self.sessions: set[tuple[str | None, int]] = set()
        self.models: set[str] = set()
        self.counts = [0] * len(schema.COUNTS)
        self.tokens: list[int | None] = [None] * 5
        self.cost: float | None = None
        self.unpriced = 0
        self.has_sums = False

    def add_call(self, usage: Usage | None, cost: float | None, calls: int = 1) -> None:
        if cost is None:
            self.unpriced += calls
        else:
            self.cost = (self.cost or 0) + cost
        if not (usage and usage.is_whole):
            self.counts[_PARTIAL] += calls
        if usage:
            self._add_tokens(_TOKENS(usage))

    def _add_tokens(self, counts: Sequence[int | None]) -> None:
        for at, count in enumerate(counts):
            if count is not None:
                self.tokens[at] = (self.tokens[at] or 0) + count

    @classmethod
    def of(cls, sums: Collection["Sum"]) -> "Sum":
        """A column at a time, as a report may have thousands."""
        if len(sums) < 2:
            return next(iter(sums), None) or cls()
        sessions, models, counts, tokens, costs, unpriced, summed = zip(
            *map(_FIGURES, sums), strict=True
        )
        whole = cls()
        whole.sessions, whole.models = set().union(*sessions), set().union(*models)
        whole.counts = list(map(sum, zip(*counts, strict=True)))
        whole.tokens = list(map(_sum_of_known, zip(*tokens, strict=True)))
        whole.cost, whole.unpriced = _sum_of_known(costs), sum(unpriced)
        whole.has_sums = any(summed)
        return whole

    def add(self, tally: "Tally") -> None:
        self.add_all([tally])

    def add_all(self, found: Sequence["Tally"]) -> None:
        """A column at a time, as a team has tens of thousands."""
        self.sessions.update(map(_WHOSE, found))
        self.counts = list(map(sum, zip(self.counts, *map(_COUNTS, found), strict=True)))
        used, models, cost = [], self.models, self.cost
        for _, _, counts, model, usage, price, _ in found:
            if usage and usage.summed:
                models |= {model or "unknown"} - {"unknown"}
                self.has_sums = True
                self.unpriced += 1
            elif not (model and counts[1]):
                continue
            else:
                models.add(model)
                if price is None:
                    self.unpriced += counts[1]
                else:
                    cost = (cost or 0) + price
            if usage is not None:
                used.append(usage)
        self.cost = cost
        self.tokens = list(map(_sum_of_known, zip(self.tokens, *map(_TOKENS, used), strict=True)))

    def to_tokens(self) -> Tokens:
        if self.cost is None and not self.unpriced:  # With no calls, the figures are known.
            return Tokens(**dict.fromkeys(Tokens.__struct_fields__, 0))
        uncached, read, written, output, reasoning = self.tokens
        return Tokens(
            input_uncached=uncached,
            cache_read=read,
            cache_write=written,
            output=output,
            reasoning=reasoning,
            total=_sum_of_known(self.tokens[:4]),
        )

    def to_cost(self) -> float | None:
        return None if self.cost is None and self.unpriced else round(self.cost or 0.0, 9)

    def is_at_least(self) -> bool:
        return bool(self.unpriced or self.counts[_PARTIAL])

    def cache_hit_rate(self) -> float | None:
        read, whole = self.tokens[1], sum(filter(None, self.tokens[:3]))
        return round(read / whole, 4) if whole and read is not None else None

    def fields(self) -> dict[str, Any]:
        """Return the fields of `Totals`."""
        *counts, incomplete = self.counts
        return {
            "sessions": len(self.sessions),
            **dict(zip(schema.COUNTS, counts, strict=False)),
            "tokens": self.to_tokens(),
            "cost_usd": self.to_cost(),
            "unpriced_calls": self.unpriced,
            "incomplete_calls": incomplete,
            "cache_hit_rate": self.cache_hit_rate(),
        }


class Tally(NamedTuple):
    session: int
    key: Any
    counts: tuple[int, ...] = (0,) * len(schema.COUNTS)
    model: str | None = None
    usage: Usage | None = None
    cost: float | None = None
    member: str | None = None  # A session id that two members share is two sessions.

    @property
    def calls(self) -> int:
        return self.counts[1]


def list_sessions(
    db: Connection, chosen: Selection, prices: Prices, limit: int | None = None
) -> SessionList:
    """The period and the model choose the sessions, but each has its whole totals."""
    rows = matching(db, chosen)
    shown = {row.id: row for row in rows[:limit]}
    return SessionList(views(db, shown, tallies(db, Selection(shown), prices, "NULL")), len(rows))


def views(db: Connection, rows: Mapping[int, SessionRow], found: Iterable[Tally]) -> list[Session]:
    sums = {session: Sum() for session in rows}
    for session, own in groupby(found, attrgetter("session")):
        sums[session].add_all(list(own))
    states = dict(db.execute(f"SELECT id, state FROM sessions WHERE id {AMONG}", among(rows)))
    return [
        session_view(row, sessions.decode(states[row.id]), sums[row.id]) for row in rows.values()
    ]


def matching(db: Connection, chosen: Selection) -> list[SessionRow]:
    """Return the sessions that did something in the period, or with the model."""
    if not chosen.since_ms and not chosen.model:
        return list(chosen.sessions.values())
    active = {row[0] for row in _rows(db, chosen, "NULL")}
    return [row for row in chosen.sessions.values() if row.id in active]


def tallies(
    db: Connection, chosen: Selection, prices: Prices, key: str, names: Sequence[Any] = ()
) -> Iterator[Tally]:
    """`key` is SQL. With `names`, it gives a place among those."""
    rows = _rows(db, chosen, key)
    unmetered = _unmetered(db, {row[0] for row in rows} - {row[0] for row in rows if row[2]})
    for row in rows:
        (session, group, model, band, fast, day), counts = row[:6], row[6:_USAGE_AT]
        group = names[group] if names else group
        if session in unmetered and any(counts):
            counts = (*counts[:_PARTIAL], 1, *counts[_PARTIAL + 1 :])
            yield Tally(session, group, counts, None, Usage(summed=True))
        elif model is None or band is None or not (counts[1] or band == SUMMED):
            yield Tally(session, group, counts, model)
        else:
            used = Usage(*row[_USAGE_AT:], bool(fast), band == SUMMED)  # type: ignore[call-arg]
            yield Tally(session, group, counts, model, used, price(prices, model, used, band, day))


def _unmetered(db: Connection, candidates: set[int]) -> set[int]:
    """Return the sessions in which a model has worked, though nothing tells of any call.

    Only a session's file can show that a prompt got no answer.
    """
    query = f"""
        SELECT session FROM rollups WHERE session {AMONG} GROUP BY session
        HAVING count(model) = 0 AND (sum(tool_calls) > 0 OR sum(prompts) > 0 AND NOT EXISTS (
            SELECT 1 FROM session_sources AS own JOIN sources ON sources.id = own.source
            WHERE own.session = rollups.session AND route = 'file'
        ) AND NOT EXISTS (SELECT 1 FROM sessions WHERE id = rollups.session AND erased))
    """
    return {row[0] for row in db.execute(query, among(candidates))} if candidates else set()


def price(prices: Prices, model: str, used: Usage, band: int, epoch_day: int) -> float | None:
    if used.summed or not used.is_known:  # A price depends on each call's model and size.
        return None
    return prices.cost(model, used, band, _date(epoch_day) if epoch_day else date.today())


@lru_cache(4096)
def _date(epoch_day: int) -> date:
    return date(1970, 1, 1) + timedelta(days=epoch_day)


def _rows(db: Connection, chosen: Selection, key: str) -> list[tuple[Any, ...]]:
    """Whole slots come from the roll-ups, and the period's two ragged ends from the activities."""
    zeros = ", ".join(["NULL"] * 4 + ["0"] * len(schema.COUNTS) + ["NULL"] * len(schema.USAGE))
    ends, values = chosen.in_slots()
    ragged = "".join(
        f"""
        UNION ALL SELECT session, at_ms / {SLOT_MS}, {schema.TALLY} FROM activities
        WHERE session {CHOSEN} AND kind IS NOT NULL AND {bounds}
        """
        for bounds in ends
    )
    return db.execute(
        f"""
        WITH tallies AS (
            SELECT session, slot, {schema.TALLY} FROM rollups
            WHERE session {CHOSEN} AND slot >= :first AND slot < :last
            {ragged}
            UNION ALL  -- A copy that has added nothing is still a session.
            SELECT id, started_ms / {SLOT_MS}, {zeros} FROM sessions
            WHERE id {CHOSEN} AND started_ms >= :since AND started_ms < :until
                AND NOT EXISTS (SELECT 1 FROM rollups WHERE session = sessions.id)
        )
        SELECT session, {key}, model, band, fast, slot / {DAY_MS // SLOT_MS}, {schema.SUMS}
        FROM tallies WHERE model = :model OR :model IS NULL
        GROUP BY 1, 2, 3, 4, 5, 6
        ORDER BY 1, 2 NULLS FIRST, 3 NULLS FIRST, 4 NULLS FIRST, 5 NULLS FIRST, 6
        """,
        values | {"model": chosen.model},
    ).fetchall()


def session_view(row: SessionRow, state: sessions.SessionState, found: Sum) -> Session:
    return Session(
        id=row.name,
        agent=row.agent,
        project=row.project,
        title=row.title,
        started_at=to_time(row.started_ms),
        last_active_at=to_time(row.last_ms),
        models=sorted(found.models),
        agent_version=state.version and state.version[1],
        branch=state.branch and state.branch[1],
        **found.fields(),
    )
