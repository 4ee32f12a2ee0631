"""Follow each secret through the sessions that it reached."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import groupby

from provevi.index import sessions, sightings, texts
from provevi.index.aliases import load_aliases, resolve
from provevi.index.claims import identify
from provevi.index.exposure import Exposure
from provevi.index.index import Index
from provevi.index.nodes import Node
from provevi.index.selection import SessionRow, to_time
from provevi.index.sightings import Row
from provevi.model.facts import summarise
from provevi.model.secrets import Place, Secret, Sighting

BESIDE_CHARACTERS = 32

_LINE_START = re.compile(r"[\n\t]|\\+n|:[0-9a-f]{12}\]")  # Or the end of another placeholder.


class Tracer:
    def __init__(self, index: Index, chosen: dict[int, SessionRow], strays: bool) -> None:
        """With `strays`, records that belong to no session count too."""
        self._index, self._db, self._chosen, self._strays = index, index.db, chosen, strays
        self._whole = cache(self._find_whole)
        self._node = cache(self._load_node)

    def secrets(self, prefix: str = "", *, in_full: bool = False) -> list[Secret]:
        query = f"""
            SELECT {sightings.COLUMNS} FROM secrets WHERE instr(fingerprint, lower(?)) = 1
            ORDER BY fingerprint, source, session, place, occasion
        """
        rows = map(Row._make, self._db.execute(query, (prefix,)).fetchall())
        placed = (row._replace(session=self._whole(row.session, row.source)) for row in rows)
        exposure, found = Exposure(self._index, self._node), []
        for _, group in groupby(placed, lambda row: row.fingerprint):
            every = self._trail(list(group))
            if trail := [row for row in every if row.session in self._chosen or self._strays]:
                # A filter mustn't make a secret look safe, so all sessions count for this.
                found.append(self._secret(trail, exposure.seen_by_model(every), in_full))
        self._add_neighbours(found)
        return found

    def _trail(self, rows: list[Row]) -> list[Row]:
        """A text says more than the record around it, which may be a moment older."""
        vague = ("request", "record")
        rows.sort(key=lambda row: (not row.at_ms, row.at_ms, row.entry))
        began: dict[int, int] = {}
        for place, row in enumerate(rows):
            began.setdefault(row.session, place)
        return sorted(rows, key=lambda row: (began[row.session], row.place in vague))

    def _secret(self, trail: list[Row], seen: bool | None, in_full: bool) -> Secret:
        firsts = [next(rows) for _, rows in groupby(trail, lambda row: row.session)]
        # The same key may be known by its provider's prefix in one place, and by a name in another.
        kind = min((row.kind for row in trail), key=lambda kind: kind in ("secret", "custom"))
        return Secret(
            kind=kind,
            fingerprint=trail[0].fingerprint,
            sessions=[self._chosen[r.session].name for r in firsts if r.session in self._chosen],
            beside="",
            seen_by_model=seen,
            first=self._sighting(trail[0]),
            sightings=list(map(self._sighting, firsts)) if in_full else None,
        )

    def _sighting(self, row: Row) -> Sighting:
        session, node = self._chosen.get(row.session), self._node(row.activity)
        return Sighting(
            session=session.name if session else None,
            activity=f"{node.id:016x}" if node else None,
            place=row.place,
            where=_in_words(row.place, node),
            at=to_time(row.at_ms),
            entry=row.entry,
        )

    def _add_neighbours(self, found: Sequence[Secret]) -> None:
        by_entry: dict[int, list[Secret]] = {}
        for secret in found:
            by_entry.setdefault(secret.first.entry, []).append(secret)
        for entry, held in texts.fetch(self._index.ledger, by_entry):
            text = "\n".join(texts.plain(*each) for each in held)
            for secret in by_entry[entry]:
                before, mark, _ = text.partition(f":{secret.fingerprint}]")
                line = before.rpartition("[REDACTED:")[0][-BESIDE_CHARACTERS - 1 :] if mark else ""
                secret.beside = _last_words(line)

    def _find_whole(self, session: int, source: int) -> int:
        if not session:
            query = "SELECT min(session) FROM session_sources WHERE source = ?"
            session = self._db.execute(query, (source,)).get or 0
        while saved := self._db.execute("SELECT state FROM sessions WHERE id = ?", (session,)).get:
            state = sessions.decode(saved)
            if not state.part_of:
                break
            session = identify(state.agent, state.part_of)
        return session

    def _load_node(self, activity: int | None) -> Node | None:
        if activity is None:
            return None
        row = self._db.execute(
            "SELECT activities.id, name, claims FROM activities JOIN sessions "
            "ON sessions.id = session WHERE kind IS NOT NULL AND activities.id = ?",
            (resolve(load_aliases(self._db, [activity]), activity),),
        ).get
        return Node(*row) if row else None


def _last_words(text: str) -> str:
    line = _LINE_START.split(text)[-1]
    return (line.split(" ", 1)[-1] if len(line) > BESIDE_CHARACTERS else line).lstrip()


def _in_words(place: Place, node: Node | None) -> str:
    if node and node.label[0] == "tool_call":
        call = summarise(f"{node.label[1]} {node.fact.summary or ''}")
        return call if place == "record" else f"{place} of {call}"
    return {"request": "a request to the model", "record": "the agent's own record"}.get(
        place, f"the {place}"
    )
