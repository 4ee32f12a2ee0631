"""Join a hub, send to it now, and leave it."""

import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

from msgspec.structs import replace

from provevi import clock, limits, locks
from provevi.anchors import hubs
from provevi.api import membership
from provevi.api.membership import Membership
from provevi.api.store import Store, query
from provevi.capture.gate import Gate
from provevi.errors import ProveviError, WrongCall
from provevi.export import network
from provevi.export.answers import Unavailable
from provevi.home import Home
from provevi.index import selection
from provevi.index.sessions import Sessions
from provevi.ledger.ledger import Ledger
from provevi.model.sync import Choice, Conflict, SyncReport
from provevi.sync.link import Link, OutOfStep, check_address
from provevi.sync.sender import Sender
from provevi.sync.sharing import Sharing

TURN_SECONDS = 330
PATIENCE_SECONDS = 60
TRIES = 5


class Reach(NamedTuple):
    """How many sessions of each project a choice shares, and how many it keeps at home."""

    shared: Counter[str | None]
    private: Counter[str | None]


def current(home: Home) -> Membership | None:
    """Joining again mends a damaged membership."""
    with suppress(ProveviError):
        return membership.load(home)
    return None


def introduce(
    url: str, token: str, certificate: str | None, present: Membership | None
) -> Membership:
    """Ask the hub whose token this is. The choice is never wider than the `present` one."""
    if not (token.isascii() and token.isprintable() and token.split() == [token]):
        raise WrongCall("The token must be one word, as `provevi hub member add` printed it.")
    url = check_address(url)
    before = present if present and present.url == url else None
    # The recorder has none of this environment.
    bundle = certificate or (before and before.certificate) or network.bundle_in_environment()
    joined = Membership(
        url=url,
        token=token,
        certificate=os.path.abspath(bundle) if bundle else None,
        proxy=network.proxy_for(url, None) or "",
        choice=Choice(present.choice.projects if present else None, clock.now_ms()),
    )
    with Link(joined) as link:
        joined = replace(joined, member=link.state()[1])
    is_same = before and before.member == joined.member
    return replace(joined, choice=before.choice) if before and is_same else joined


def folders(projects: Sequence[str]) -> tuple[str, ...]:
    if not all(each.strip() for each in projects):
        raise WrongCall("--project takes a folder.")
    return tuple(dict.fromkeys(os.path.abspath(os.path.expanduser(each)) for each in projects))


def moment_ms(store: Store, since: str) -> int:
    if since in ("all", "now"):
        return 0 if since == "all" else clock.now_ms()
    return max(1, selection.moment(since, store.zone(), "since"))


@query
def reach(store: Store, choice: Choice) -> Reach:
    sharing, states = Sharing(store.home, choice), Sessions(store.index.db)
    found = Reach(Counter(), Counter())
    for row in selection.session_rows(store.index.db):
        is_shared = sharing.of_session(store.index.db, states, row.agent, row.name)
        (found.shared if is_shared else found.private)[row.project] += 1
    return found


def join(home: Home, joined: Membership) -> None:
    """When it returns, no batch is under way by an earlier choice."""
    before = current(home)
    membership.save(home, joined)
    if before != joined:
        _end(home, before)


def leave(home: Home) -> str | None:
    """Return the hub's address, if that can be read. Its last cosignature is kept."""
    if not home.membership.exists():
        raise ProveviError("This machine hasn't joined a hub.")
    joined = current(home)
    home.membership.unlink()
    _end(home, joined)
    return joined.url if joined else None


def _end(home: Home, ended: Membership | None) -> None:
    """Remember what it covered, as that may yet need a replacement on the hub."""
    with _turn(home), closing(Ledger(home)) as ledger:
        if ended and (found := hubs.read(home).get(ended.url)):
            found.earlier = list((dict(found.earlier) | {ended.choice: ledger.end()}).items())
            hubs.keep(home, ended.url, found)


def sync(store: Store, reason: str | None = None) -> SyncReport:
    """With a reason, go on though the hub holds another history of this store."""
    home = store.home
    if reason is not None and not (
        0 < len(reason.strip()) <= limits.ACCEPT_CHARACTERS and reason.isprintable()
    ):
        raise WrongCall(
            f"--accept takes one line of at most {limits.ACCEPT_CHARACTERS:,} characters."
        )
    if not (joined := membership.load(home)):
        raise ProveviError("This machine hasn't joined a hub. See `provevi join --help`.")
    store.refresh()
    with _turn(home), Link(joined) as link:
        sender = Sender(store, joined, link)
        if reason and not sender.accept(Gate(home).clean_name(reason)):
            raise ProveviError(
                "The hub's history agrees with this store: there is nothing to accept."
            )
        try:
            while _persist(sender):
                store.progress("Sending", sender.report.bodies, 0)
                if current(home) != joined:
                    raise ProveviError("This machine has left the hub, or changed what it shares.")
        except Conflict as error:
            raise Conflict(f"{error} {hubs.WAY_ON}") from None
        if reason:
            home.membership.touch()  # The recorder then tries again at once.
        return sender.report


def _persist(sender: Sender) -> bool:
    """While a person waits, only a hub that is busy gets more tries."""
    for _ in range(TRIES - 1):
        try:
            return sender.step()
        except OutOfStep:
            continue
        except Unavailable as error:
            seconds = error.retry_after_seconds or 1
            if error.status not in (429, 503) or seconds > PATIENCE_SECONDS:
                raise
            time.sleep(seconds)
    return sender.step()


@contextmanager
def _turn(home: Home) -> Iterator[None]:
    with locks.holding(home.lock("sync"), TURN_SECONDS) as turn:
        if turn is None:
            raise ProveviError("Another sync doesn't finish. Stop it, and try again.")
        yield
