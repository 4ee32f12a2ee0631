"""Which hub this machine has joined, what it shares there, and how that is going."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

import msgspec
from msgspec import Struct

from provevi import saved
from provevi.anchors import hubs
from provevi.api.store import Store
from provevi.errors import ProveviError
from provevi.home import Home, write_private
from provevi.index.selection import to_time
from provevi.model.health import Check
from provevi.model.sync import Choice, HubStatus
from provevi.model.wording import count


class Membership(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    url: str
    token: str
    member: str = ""
    certificate: str | None = None
    proxy: str | None = None
    choice: Choice

    def __repr__(self) -> str:
        return f"Membership({self.url!r})"


def load(home: Home) -> Membership | None:
    return saved.load(home.membership, Membership, "Nothing is sent. Run `provevi join` again.")


def save(home: Home, membership: Membership) -> None:
    write_private(home.membership, msgspec.json.format(msgspec.json.encode(membership)) + b"\n")


def status(store: Store) -> HubStatus | None:
    if not (joined := load(store.home)):
        return None
    found, choice = hubs.standing(store.home, joined.url), joined.choice
    return HubStatus(
        url=joined.url,
        member=joined.member,
        projects=None if choice.projects is None else list(choice.projects),
        since=datetime.fromtimestamp(choice.since_ms / 1000, UTC) if choice.since_ms else None,
        entries=found.entries,
        waiting=max(0, store.ledger.end() - found.entries),
        has_backlog=found.has_backlog,
        last_contact_at=to_time(found.contact_ms),
        error=found.refusal or found.error,
        refused=bool(found.refusal),
    )


def checks(home: Home) -> Iterator[Check]:
    with Store(home) as store:
        found = status(store)
    if not found:
        return
    reach = f"{found.url} has {count(found.entries, 'header')}, and {found.waiting:,} wait."
    reach += " Earlier sessions are still to be sent." * found.has_backlog
    if found.refused:
        yield Check("hub", "problem", found.error or "", hubs.WAY_ON)
    elif found.error:
        fix = "Nothing is lost meanwhile. `provevi sync` tries now."
        yield Check("hub", "warning", f"{reach} {found.error}", fix)
    else:
        yield Check("hub", "ok", reach)


def copies(home: Home) -> list[str]:
    """Say where an erasure has yet to arrive."""
    current, known = None, []
    with suppress(ProveviError):
        current = (joined := load(home)) and joined.url
    with suppress(ProveviError):
        known = [url for url in hubs.read(home) if url != current]
    left = [f"What was shared with the hub {url}: join it again, or ask its admin" for url in known]
    if not current:
        return left
    return [f"What was shared with the hub {current}, until the next `provevi sync`", *left]
