"""An open store, and the questions that can be asked of it."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from datetime import tzinfo
from functools import cached_property, partial, wraps
from typing import TYPE_CHECKING, Concatenate, ParamSpec, Self, TypeVar, get_args

from provevi import config, database
from provevi.capture import intake
from provevi.database import sqlite
from provevi.errors import ProveviError, WrongCall
from provevi.home import Home
from provevi.index import locality, selection
from provevi.index.index import Index
from provevi.index.selection import Selection, SessionRow
from provevi.ledger.ledger import Ledger
from provevi.model.views import (
    Budget,
    Filters,
    Grouping,
    LiveSession,
    SessionList,
    SessionTree,
    Split,
    UsageReport,
)

if TYPE_CHECKING:
    from provevi.export.content import ContentMode
    from provevi.index.tree import Content
    from provevi.pricing.prices import Prices

P = ParamSpec("P")
T = TypeVar("T")

Progress = Callable[[str, int, int], None]  # A stage, how far it is, and its goal.

EVERYTHING = Filters()


def query(method: Callable[Concatenate["Store", P], T]) -> Callable[Concatenate["Store", P], T]:
    """Answer from one snapshot that holds all that was recorded or spooled before the call."""

    @wraps(method)
    def run(store: "Store", /, *args: P.args, **kwargs: P.kwargs) -> T:
        def attempt() -> T:
            store.take_in()
            with store.snapshot():
                return method(store, *args, **kwargs)

        try:
            return attempt()
        except (database.DatabaseError, *database.DAMAGE) as error:
            store.mend_index(error)
            return attempt()

    return run


def check_choice(what: str, given: object, choices: object) -> None:
    """`choices` is a `Literal`, which only a type checker enforces. None always passes."""
    if given not in (None, *(allowed := get_args(choices))):
        raise WrongCall(f"The {what} is one of {', '.join(allowed)}, not {given!r}.")


class Store:
    """For one thread at a time. Any number can be open, with or without the recorder."""

    def __init__(
        self,
        home: Home | None = None,
        progress: Progress | None = None,
        reports: locality.Reports | None = None,
    ) -> None:
        """With `reports`, they tell which sessions are live, and not this machine's processes."""
        self.home, self._reports = home or Home.find(), reports
        self.is_local = reports is None  # Whether its sessions' files are this machine's.
        self.progress: Progress = progress or (lambda stage, done, goal: None)
        self.ledger = Ledger(self.home)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        if "index" in vars(self):
            self.index.close()
        self.ledger.close()

    @cached_property
    def index(self) -> Index:
        index = Index(self.home, self.ledger)
        if self._reports:
            locality.rely_on(index.db, self._reports)
        return index

    def mend_index(self, error: Exception) -> None:
        """Have a damaged index made again. Raise an error that tells of anything else."""
        if isinstance(error, database.DAMAGE):
            for each in filter(None, (error, error.__cause__)):
                each.__traceback__ = None  # Its frames may hold a query open.
            self.index.clear()
        elif sqlite.has_lost_its_log(error):  # It can't even be emptied.
            self.home.index.unlink(missing_ok=True)
            self.follow_index()
        else:
            raise error

    def follow_index(self) -> None:
        """For a store that stays open: let go of an index that has been deleted or replaced."""
        if "index" in vars(self) and self.index.db.is_deleted():
            self.index.close()
            del self.index

    def release_memory(self) -> None:
        """For a store that stays open among many."""
        if "index" in vars(self):
            self.index.db.release_memory()
        self.ledger.db.release_memory()

    def snapshot(self) -> AbstractContextManager[None]:
        return self.index.snapshot(partial(self.progress, "Indexing"))

    def take_in(self) -> None:
        """Move what waits in the spool and the inboxes into the ledger."""
        if database.is_read_only(self.home.ledger):
            return  # A copy that is only for reading.
        intake.wait_for_hooks(home := self.home)
        changes = self.ledger.db.total_changes()
        intake.drain_spool(self.ledger)
        with suppress(config.ConfigError):  # Bodies wait until the rules for them can be read.
            intake.drain_inboxes(self.ledger)
            if any(
                folder.is_dir() and os.listdir(folder) for folder in (home.runs, home.run_inboxes)
            ):
                from provevi.capture.run import collecting

                collecting.finish_abandoned(home)
        if self.ledger.db.total_changes() != changes:
            with suppress(ProveviError):  # `doctor` and `verify` tell of that; a query goes on.
                self.sign()

    def sign(self) -> None:
        if not self.ledger.is_signed():
            from provevi.ledger import checkpoints

            checkpoints.sign(self.ledger)

    @query
    def refresh(self) -> None:
        """Only bring the index up to date, as every query does first."""

    @query
    def sessions(self, filters: Filters = EVERYTHING, limit: int | None = None) -> SessionList:
        from provevi.index import totals

        if limit is not None and limit < 0:
            raise WrongCall("A limit can't be negative.")
        return totals.list_sessions(self.index.db, self.select(filters), self.prices(), limit)

    @query
    def matching(self, filters: Filters) -> list[SessionRow]:
        """Oldest first."""
        from provevi.index import totals

        return totals.matching(self.index.db, self.select(filters))[::-1]

    @query
    def show(self, session: str, *, content: "Content" = False) -> SessionTree:
        """`session` is an id, a unique prefix of one, or "last"."""
        return self._tree(self.row(session), self.prices(), content)

    @query
    def usage(
        self,
        filters: Filters = EVERYTHING,
        by: Grouping = "day",
        *,
        split: Split | None = None,
        budget_usd: float | None = None,
    ) -> UsageReport:
        from provevi.index import usage

        check_choice("grouping", by, Grouping)
        check_choice("split", split, Split)
        chosen = self.select(filters, erased_too=True)
        report = usage.report(self.index.db, chosen, self.prices(), by, split)
        report.budget = None if budget_usd is None else Budget.of(budget_usd, report.totals)
        return report

    @query
    def live_sessions(self) -> list[LiveSession]:
        from provevi.index import live

        rows = sorted(selection.session_rows(self.index.db), key=lambda row: -row.last_ms)
        return [
            LiveSession(
                row.name,
                row.agent,
                now.state,
                row.project,
                row.title,
                selection.to_time(row.last_ms),
            )
            for row, now in live.live_sessions(self.index.db, rows)
        ]

    def spans(
        self, filters: Filters = EVERYTHING, content: "ContentMode" = "omit"
    ) -> Iterator[bytes]:
        from provevi.api import exporting

        return exporting.trace_request(self, filters, content)

    def select(self, filters: Filters, *, erased_too: bool = False) -> Selection:
        return selection.select(self.index.db, filters, self.zone(), erased_too)

    def row(self, session: str, *, erased_too: bool = False) -> SessionRow:
        (row,) = self.select(Filters(session=session), erased_too=erased_too).sessions.values()
        return row

    def zone(self) -> tzinfo | None:
        return config.load(self.home.config).usage.zone()

    def prices(self) -> "Prices":
        from provevi.pricing.prices import Prices

        return Prices(config.load(self.home.config).prices, self.home.prices)

    def _tree(self, row: SessionRow, prices: "Prices", content: "Content") -> SessionTree:
        from provevi.index import live, totals, tree

        db = self.index.db
        (session,) = totals.list_sessions(db, Selection({row.id: row}), prices).sessions
        now = next((now for _, now in live.live_sessions(db, [row])), None)
        since_ms = now.since_ms if now and now.state != "idle" else None
        found = tree.activities(self.index, row, prices, since_ms, content)
        return SessionTree(session, found, now.state if now else None)
