"""Merge one batch of readings into the index, inside the caller's transaction."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import starmap

from provevi.database import AMONG, Connection, among
from provevi.index import approvals, claims, files, schema, signs, texts, tool_rollups
from provevi.index.aliases import load_aliases, resolve
from provevi.index.claims import Claim, Piece, identify
from provevi.index.reading import Reading, Source
from provevi.index.sessions import Sessions, SessionState
from provevi.model.delivery import text_digest
from provevi.model.facts import OUTPUT_CUT, PROMPT, Fact, SessionFact, Usage
from provevi.model.runs import RUN, RUN_STARTED_MS

Row = tuple[int | str | bytes | None, ...]
Owned = tuple[int, list[Claim], bool, tuple[int, SessionState]]  # What `Merge._row` takes.

_ACTIVITY = f"id, session, at_ms, kind, shared, open, {schema.TALLY}, {schema.OUTCOME}, claims"
_NO_CALL = (None, 0, False)
_NO_USAGE = (None,) * len(schema.USAGE)
_NO_TOOL = (None,) * schema.OUTCOME.count(",")
_NOTHING = (None, *_NO_CALL, *(0,) * len(schema.COUNTS), *_NO_USAGE)


class Merge:
    def __init__(self, db: Connection) -> None:
        self._db = db
        self._sessions = Sessions(db)
        self._activities: dict[int, list[Claim]] = {}
        self._aliases: dict[int, int] = {}
        self._new_aliases: list[tuple[int, int]] = []
        self._texts: list[tuple[int, int, int, int, int, int, int]] = []
        self._words: list[str] = []
        self._inputs: list[tuple[int, str, str, str]] = []  # Of tools, for `Touches.note`.
        self._touches = files.Touches()
        self._stale: set[tuple[int, int]] = set()  # The slots to sum again, each with its session.
        self._changed: dict[int, int] = {}  # The time of each session's earliest changed activity.
        self._taken_from: set[str] = set()  # The sessions that the taken claims name.
        self._moved = False
        self._first_text: int = db.execute("SELECT coalesce(max(id), 0) + 1 FROM texts").get

    def run(self, readings: Sequence[Reading]) -> None:
        stated: list[tuple[int, Source, Fact, int]] = []  # With the number of its first text.
        learnt: list[tuple[int, Source, SessionFact]] = []
        ids: dict[str, dict[str, int]] = defaultdict(dict)  # For each agent, those of its keys.
        names: set[tuple[str, str]] = set()
        for entry, source, facts in readings:
            agent, number = source.agent, 0
            known = ids[agent]
            for fact in facts:
                names.add((agent, fact.session))
                if isinstance(fact, SessionFact):
                    learnt.append((entry, source, fact))
                    continue
                stated.append((entry, source, fact, number))
                number += len(fact.texts)
                for key in (fact.key, *fact.aliases):
                    if key not in known:
                        known[key] = identify(agent, key)
        self._sessions.expect(names)
        named = [activity for known in ids.values() for activity in known.values()]
        self._aliases = load_aliases(self._db, named)
        self._take({resolve(self._aliases, activity) for activity in named})
        for _, source, told in learnt:
            if told.session:
                self._learn(source, told)
        signs.save(self._db, learnt)
        if self._moved:
            self._place_moved()
        for entry, source, fact, number in stated:
            known = ids[source.agent]
            activity = resolve(self._aliases, known[fact.key])
            for alias in fact.aliases:
                self._join(known[alias], activity)
            self._claim(activity, fact, source, entry, number)
        owned = self._settle_owners()
        with self._db.words.adding(self._first_text, self._words):
            rows = list(starmap(self._row, owned))
            for tool_input in self._inputs:
                self._touches.note(*tool_input)
        self._db.load("activities", _ACTIVITY, rows)
        self._db.load("texts", "id, activity, session, at_ms, weight, entry, number", self._texts)
        for source in {source.id: source for _, source, _ in readings}.values():
            wholes = [self._sessions.whole(source.agent, name) for name in source.sessions]
            source.sessions.update(state.name for _, state in wholes)
        self._db.load("aliases", "id, activity", self._new_aliases)
        if reranked := self._sessions.update_ranks():
            held = f"SELECT activity FROM holders WHERE session {AMONG}"
            self._take(activity for (activity,) in self._db.execute(held, among(reranked)))
            self._db.load("activities", _ACTIVITY, list(starmap(self._row, self._settle_owners())))
        last_entry = readings[-1][0] if readings else 0
        self._sessions.save(last_entry)
        self._roll_up()
        changes = [(last_entry, *change) for change in self._changed.items()]
        self._db.load("changes", "entry, session, since_ms", changes)
        self._touches.save(self._db)

    def _learn(self, source: Source, fact: SessionFact) -> None:
        """What is learnt of a session can change the activities that it already has."""
        source.sessions.add(fact.session)
        own = self._sessions.whole(source.agent, fact.session)
        session, state = self._sessions.whole(source.agent, fact.part_of or fact.session)
        told = len(state.told)
        if self._sessions.link(source.agent, fact):
            self._move(*own, session)
        else:
            session, state = own
        self._sessions.keeper(source.agent, fact.session).add(fact)
        if state.has_stand_ins and len(state.told) != told:
            self._take_all(session)
        for name, former in self._sessions.meet(source.agent, fact):
            self._move_guest(source.agent, name, former)

    def _move_guest(self, agent: str, name: str, former: str | None) -> None:
        guest, state = self._sessions.get(agent, name)
        if former:
            self._take_back(guest, state, *self._sessions.whole(agent, former))
        host, host_state = self._sessions.whole(agent, name)
        host_state.take_activities_of(state)
        self._move(guest, state, host)

    def _take_back(self, guest: int, state: SessionState, host: int, former: SessionState) -> None:
        self._take_all(host)
        entries: list[int] = []
        for found in self._activities.values():
            for claim in found:
                if state.name in (claim.fact.guest, claim.fact.session):
                    claim.fact.session, self._moved = state.name, True
                    entries += claim.entries
        state.take_activities_of(former)
        self._db.execute(
            "DELETE FROM session_sources WHERE session = ? "
            "AND source IN (SELECT source FROM session_sources WHERE session = ?)",
            (host, guest),
        )
        if state.first_text:
            self._db.execute(
                f"UPDATE texts SET session = ? WHERE id >= ? AND session = ? AND entry {AMONG}",
                (guest, state.first_text, host, *among(entries)),
            )

    def _move(self, part: int, state: SessionState, whole: int) -> None:
        self._take_all(part)
        self._moved |= state.name in self._taken_from  # Now, or earlier in this batch.
        self._db.execute(
            "INSERT INTO session_sources "
            "SELECT ?, source FROM session_sources WHERE session = ? ON CONFLICT DO NOTHING",
            (whole, part),
        )
        if state.first_text:
            self._db.execute(
                "UPDATE texts SET session = ? WHERE id >= ? AND session = ?",
                (whole, state.first_text, part),
            )

    def _place_moved(self) -> None:
        for activity, found in self._activities.items():
            self._activities[activity] = []
            for claim in found:
                self._sessions.place(claim.agent, claim.fact)
                claims.add(self._activities[activity], claim)

    def _take_all(self, session: int) -> None:
        query = """
            SELECT id FROM activities WHERE session = ?1
            UNION SELECT activity FROM holders WHERE session = ?1
        """
        self._take(activity for (activity,) in self._db.execute(query, (session,)))

    def _take(self, ids: Iterable[int]) -> None:
        """Move activities out of the database, until their rows are made anew."""
        columns = "id, session, at_ms, shared, claims"
        query = f"DELETE FROM activities WHERE id {AMONG} RETURNING {columns}"
        for activity, session, at_ms, shared, saved in sorted(self._db.execute(query, among(ids))):
            found = self._activities[activity] = claims.decode(saved)
            self._taken_from.update(claim.fact.session for claim in found)
            self._stale.add((session, at_ms // schema.SLOT_MS))
            for name in claims.holders(found):
                holder = self._sessions.get(found[0].agent, name)[0]
                if shared:
                    self._db.execute(
                        "DELETE FROM holders WHERE session = ? AND activity = ?", (holder, activity)
                    )

    def _join(self, alias: int, activity: int) -> None:
        # An alias keeps its first meaning, so a request id that a gateway repeats joins nothing.
        if alias != activity and alias not in self._aliases:
            self._aliases[alias] = activity
            self._new_aliases.append((alias, activity))
            for claim in self._activities.pop(alias, ()):
                claim.former.append(alias)
                claims.add(self._activities.setdefault(activity, []), claim)

    def _claim(self, activity: int, fact: Fact, source: Source, entry: int, number: int) -> None:
        """Add a fact whose first text has the given number."""
        session, state = self._sessions.place(source.agent, fact)
        source.sessions.add(fact.session)
        if fact.name == RUN and RUN_STARTED_MS in (fact.details or ()):
            state.runs.add(activity)
        if fact.unless_told:
            state.has_stand_ins = True
        found = self._activities.setdefault(activity, [])
        keeper = self._sessions.keeper(source.agent, fact.guest) if fact.guest else state
        if (fact.texts or not fact.supporting) and not fact.incidental:
            keeper.visible = True
        keeper.saw(fact.started_ms)
        keeper.saw(fact.ended_ms)
        pieces = []
        for field, text in fact.texts:
            cut = field == "output" and OUTPUT_CUT in fact.gaps
            piece = Piece(entry, number, field, len(text), text_digest(text), cut)
            if not (found and _has_text(found, fact.session, piece)):
                at_ms = fact.started_ms or fact.ended_ms or 0
                state.first_text = state.first_text or self._first_text
                text_id, weight = self._first_text + len(self._texts), texts.WEIGHTS[field]
                self._texts.append((text_id, activity, session, at_ms, weight, entry, number))
                self._words.append(texts.to_index(field, text))
                if field == "input" and fact.name:
                    self._inputs.append((activity, source.agent, fact.name, text))
            pieces.append(piece)
            number += 1
        fact.texts = fact.aliases = ()
        claims.add(
            found, Claim(source.agent, source.route, source.name_hash, fact, [entry], pieces, [])
        )

    def _settle_owners(self) -> list[Owned]:
        """Hand over the activities that are out of the database."""
        owned: list[Owned] = []
        holders: list[tuple[int, int]] = []
        for activity, found in self._activities.items():
            agent, names = found[0].agent, claims.holders(found)
            if shared := len(names) > 1:
                holders += [(self._sessions.get(agent, name)[0], activity) for name in names]
            owner = self._sessions.owner(agent, names) if shared else names.pop()
            owned.append((activity, found, shared, self._sessions.get(agent, owner)))
        self._db.load("holders", "session, activity", holders)
        self._activities = {}
        return owned

    def _row(
        self, activity: int, found: list[Claim], shared: bool, owner: tuple[int, SessionState]
    ) -> Row:
        """Return the columns of `_ACTIVITY`, without a look at the database."""
        session, state = owner
        fact = claims.derive(found, state.name)
        at_ms = fact.started_ms or fact.ended_ms or 0
        self._stale.add((session, at_ms // schema.SLOT_MS))
        doubtful = fact.supporting or fact.unless_told
        kind = fact.kind if not doubtful or claims.is_visible(found, state.told) else None
        unfinished = bool(kind) and not fact.supporting and fact.status in (None, "unfinished")
        tally = _tally(activity, state.agent, fact) if kind else _NOTHING
        if kind and at_ms <= self._changed.get(session, at_ms):
            self._changed[session] = at_ms
        head = (activity, session, at_ms, kind, shared, unfinished)
        return (*head, *tally, *_outcome(fact, found), claims.to_saved(found))

    def _roll_up(self) -> None:
        slots = sorted(self._stale)
        tool_rollups.roll_up(self._db, slots)
        self._db.executemany("DELETE FROM rollups WHERE session = ? AND slot = ?", slots)
        dimensions = ", ".join(schema.DIMENSIONS)
        self._db.executemany(
            f"""
            INSERT INTO rollups (session, slot, {schema.TALLY})
            SELECT ?1, ?2, {dimensions}, {schema.SUMS} FROM activities
            WHERE session = ?1 AND kind IS NOT NULL
                AND at_ms >= ?2 * {schema.SLOT_MS} AND at_ms < (?2 + 1) * {schema.SLOT_MS}
            GROUP BY {dimensions}
            """,
            slots,
        )


def _has_text(found: list[Claim], session: str, piece: Piece) -> bool:
    for claim in found:
        for other in claim.pieces:
            if other.digest == piece.digest and claim.fact.session == session:
                return other.field == piece.field and other.length == piece.length
    return False


def _outcome(fact: Fact, found: list[Claim]) -> Row:
    """Return the columns of `schema.OUTCOME`."""
    status = None if fact.status == "ok" else fact.status or "unfinished"
    if fact.kind != "tool_call" or fact.supporting:
        return (status, *_NO_TOOL)
    took_ms = fact.ended_ms - fact.started_ms if fact.ended_ms and fact.started_ms else None
    outputs = [piece.length for claim in found for piece in claim.pieces if piece.field == "output"]
    name = fact.name or "unknown"
    return (status, name, took_ms, max(outputs, default=None), *approvals.columns(fact, found))


def _tally(activity: int, agent: str, fact: Fact) -> Row:
    """Return what an activity adds to the totals, as the columns of `schema.TALLY`."""
    kind = None if fact.supporting else fact.kind
    thread = activity if kind == "subagent" else fact.thread and identify(agent, fact.thread)
    if kind != "model_call":
        prompt, tool = kind == "turn" and fact.name == PROMPT, kind == "tool_call"
        nested = tool and fact.parent is not None
        counts = prompt, 0, tool and not nested, nested, kind == "subagent", 0, 0
        return (thread, *_NO_CALL, *counts, *_NO_USAGE)
    model = fact.name or "unknown"
    if fact.status != "ok":
        return (thread, model, 0, False, 0, 0, 0, 0, 0, 0, 1, *_NO_USAGE)
    used = fact.usage or Usage()
    # Calls without usage get a band of their own, so that they can be told from free ones.
    band = used.context_band if used.is_known or used.summed else None
    tokens = (used.input_uncached, used.cache_read, used.cache_write, used.output, used.reasoning)
    return (
        *(thread, model, band, used.fast, 0, not used.summed, 0, 0, 0, not used.is_whole, 0),
        *(*tokens, used.cache_write_1h, used.web_searches),
    )
