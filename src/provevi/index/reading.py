"""Run each source's reader over new entries, and keep its state between batches."""

from typing import get_args

import msgspec
from msgspec import Struct

from provevi import database
from provevi.agents import registry
from provevi.agents.adapter import Reader
from provevi.database import Connection
from provevi.errors import UnknownRecord, Unreadable
from provevi.index import claims, remains, sightings
from provevi.ledger.header import recorded_ms
from provevi.ledger.ledger import Entry
from provevi.model import signs
from provevi.model.erasure import BOOKMARK, REMAINS
from provevi.model.facts import Detail, Fact, Kind, SessionFact, known, summarise
from provevi.model.records import UNATTRIBUTED, Host, Origin, Record, Route, parse
from provevi.model.runs import RUN, RunRecord

_RUN = msgspec.json.Decoder(RunRecord)


class Source(Struct, gc=False):
    id: int
    agent: str
    route: Route
    name_hash: int
    reader: Reader | None
    sessions: set[str]


class _DamagedReader(msgspec.DecodeError):
    pass


Reading = tuple[int, Source, list[Fact | SessionFact]]  # What one entry says.


class Readers:
    """The readers of one batch."""

    def __init__(self, db: Connection, sources: set[int]) -> None:
        self._db = db
        query = f"SELECT id, reader FROM sources WHERE id {database.AMONG}"
        self._saved = dict(db.execute(query, database.among(sources)))
        self._sources: dict[int, Source] = {}
        self._last_headers: dict[int, bytes] = {}
        self._sightings: list[sightings.Row] = []

    def read(self, entry: Entry) -> Reading | None:
        origin = source = record = None
        facts: list[Fact | SessionFact] = []
        try:
            if entry.body is None:
                if entry.is_damaged:
                    raise Unreadable("the body is missing or damaged")
                return None
            record = Record.from_body(entry.body)
            origin = record.origin
            source = self._sources.get(entry.source) or self._open(entry.source, origin)
            self._last_headers[entry.source] = entry.header
            if origin.session:
                source.sessions.add(origin.session)
            if origin.marker == RUN:
                return entry.id, source, _run_event(origin, parse(_RUN, record.data))
            if origin.format == signs.SIGN:
                sign = parse(signs.DECODER, record.data)
                return entry.id, source, [SessionFact(origin.session or "", sign=sign)]
            if origin.marker == REMAINS:
                return entry.id, source, remains.read(origin.source, record.data)
            if origin.marker == BOOKMARK and source.reader:
                source.reader = msgspec.json.decode(record.data, type=type(source.reader))
                return None
            if origin.marker:
                return entry.id, source, _event(origin, f"file_{origin.marker}")
            if origin.full_bytes is not None:
                self.report(entry, origin, f"{origin.full_bytes:,} bytes, kept only in part")
                return entry.id, source, _event(origin, "record_cut")
            faults = "; ".join(origin.host.faults) if origin.host else ""
            if origin.agent == UNATTRIBUTED and origin.route == "hook":
                why = faults or "no one agent recognises it"
                raise UnknownRecord(f"a hook payload is kept as unattributed: {why}")
            facts = source.reader.read(record) if source.reader else []
            if origin.host:
                _add_details(facts, _host_details(origin.host), get_args(Kind))
            if faults:
                self.report(entry, origin, faults, unknown=True)
            if origin.run:
                _add_details(facts, {RUN: origin.run})
            elif caller := origin.caller:
                where = {"trace_id": caller.trace_id, "parent_span_id": caller.span_id}
                _add_details(facts, known(**where, tracestate=caller.state))
            return entry.id, source, facts
        except Unreadable as error:
            self.report(entry, origin, str(error), isinstance(error, UnknownRecord))
        except (*database.FAULTS, _DamagedReader):
            raise  # That is no fault of the entry, and mustn't be remembered as one.
        except Exception as error:  # A reader's fault must cost no more than its one record.
            self.report(entry, origin, f"the reader failed with {type(error).__name__}")
        finally:  # Also a record that nobody understands may have held a secret.
            if record and sightings.START in record.data:
                self._sightings += sightings.find(entry.id, entry.source, record, facts)
        return None

    def save(self) -> None:
        sightings.save(self._db, self._sightings)
        sources = self._sources.values()
        self._db.executemany(
            database.upsert("sources", ["id"], ["agent", "route", "recorded_ms", "reader"]),
            [
                (
                    source.id,
                    source.agent,
                    source.route,
                    recorded_ms(self._last_headers[source.id]),
                    claims.encode(source.reader) if source.reader else None,
                )
                for source in sources
            ],
        )
        self._db.executemany(
            "INSERT INTO session_sources VALUES (?, ?) ON CONFLICT DO NOTHING",
            [
                (claims.identify(source.agent, name), source.id)
                for source in sources
                for name in source.sessions
            ],
        )

    def _open(self, source: int, origin: Origin) -> Source:
        reader = None
        is_own = origin.format == RUN or origin.route == "marker"
        if not is_own and (adapter := registry.get(origin.agent)):
            kind = adapter.reader(origin.format)
            saved = self._saved.get(source)
            try:
                reader = msgspec.msgpack.decode(saved, type=kind) if saved else kind()
            except database.DAMAGE as error:
                raise _DamagedReader(f"a reader's state is damaged ({error})") from error
        name_hash = claims.identify(origin.route, origin.source)
        self._sources[source] = Source(source, origin.agent, origin.route, name_hash, reader, set())
        return self._sources[source]

    def report(self, entry: Entry, origin: Origin | None, what: str, unknown: bool = False) -> None:
        place = (origin.route, origin.name, origin.line) if origin else (None, None, None)
        self._db.execute(
            "INSERT INTO problems (entry, unknown, what, route, name, line) "
            "VALUES (?, ?, ?, ?, ?, ?)",
            (entry.id, unknown, summarise(what), *place),
        )


def _event(origin: Origin, name: str) -> list[Fact | SessionFact]:
    """What happened to a record is an event of its session."""
    if not origin.session:
        return []
    at = origin.received_ms
    key = f"{name}:{origin.source}:{origin.name}:{origin.line}:{at}"
    summary = origin.name or origin.route
    return [Fact("event", key, origin.session, name, at, at, "ok", summary=summary)]


def _run_event(origin: Origin, run: RunRecord) -> list[Fact | SessionFact]:
    """It is the moment at which a session joined a run, which may last far longer than that."""
    if not origin.session:
        return []
    at, trace = origin.received_ms, run.trace
    event = Fact("event", f"{RUN}:{trace.span_id}:{origin.session}", origin.session, RUN, at, at)
    event.status = "error" if run.exit_status else "ok"
    if run.exit_status is not None:
        event.summary = summarise(f"exit {run.exit_status}: {run.command}")
    event.details = known(
        run=trace.span_id,
        command=run.command,
        exit_status=run.exit_status,
        run_started_ms=run.started_ms,
        run_ended_ms=run.ended_ms,
        trace_id=trace.trace_id,
        parent_span_id=trace.parent_span_id,
        tracestate=trace.state,
    )
    return [event]


def _host_details(host: Host) -> dict[str, Detail]:
    details = {f"host.{name}": value for name, value in host.attributes.items()}
    return known(delivery_id=host.delivery, parent_session=host.parent, **details)


def _add_details(
    facts: list[Fact | SessionFact],
    details: dict[str, Detail],
    kinds: tuple[Kind, ...] = ("turn", "event"),
) -> None:
    for fact in facts:
        if isinstance(fact, Fact) and fact.kind in kinds:
            fact.details = (fact.details or {}) | details
