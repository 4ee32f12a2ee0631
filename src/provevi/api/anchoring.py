"""Add, list and remove anchors, bring them up to date, and go on after an alarm."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from provevi import config
from provevi.anchors import settings, state
from provevi.anchors.settings import Anchor
from provevi.api.store import Store
from provevi.config import AnchorTable, FolderAnchor, TimestampAnchor, WitnessAnchor
from provevi.errors import NotFound, WrongCall
from provevi.export import credentials, network, urls
from provevi.export.credentials import Credentials
from provevi.home import Home, write_private
from provevi.index.selection import to_time
from provevi.install import own_config
from provevi.ledger.ledger import Ledger
from provevi.model.anchors import Alarm, Anchors, AnchorView

PATIENCE_SECONDS = 60.0
SECTION = "anchors"


def witness(url: str, key: str, every_seconds: float) -> WitnessAnchor:
    from provevi.api.verifying.verifying import witness_key

    url = url.removesuffix("/add-checkpoint")
    return WitnessAnchor(key=witness_key(key).text, every_seconds=every_seconds, **_way_to(url))


def authority(home: Home, url: str, root: Path, every_seconds: float) -> TimestampAnchor:
    """Its roots are copied into the store, so that a backup has them."""
    from cryptography.hazmat.primitives.serialization import Encoding

    from provevi.anchors import trust

    way = _way_to(url)
    pem = b"".join(each.public_bytes(Encoding.PEM) for each in trust.authority(root).roots)
    copy = home.anchors / f"root-{sha256(pem).hexdigest()[:16]}.pem"
    home.create()
    home.anchors.mkdir(mode=0o700, exist_ok=True)
    write_private(copy, pem)
    return TimestampAnchor(
        root=str(copy.relative_to(home.path)), every_seconds=every_seconds, **way
    )


def folder(home: Home, path: Path, every_seconds: float) -> FolderAnchor:
    path = Path(os.path.abspath(path.expanduser()))
    if path.resolve().is_relative_to(home.path.resolve()):
        raise WrongCall("A folder in the store would be rolled back with it. Choose another.")
    path.mkdir(parents=True, exist_ok=True)
    return FolderAnchor(path=str(path), every_seconds=every_seconds)


def add(store: Store, name: str | None, table: AnchorTable, replace: bool = False) -> Anchors:
    """It is sent a checkpoint at once, which shows whether it works."""
    home, name = store.home, name or Anchor("", table).kind
    if not settings.NAME.fullmatch(name):
        raise WrongCall("An anchor's name has letters, digits, dots, dashes and underscores.")
    anchor, private = settings.build(home, name, msgspec.to_builtins(table)), Credentials()
    if not isinstance(table, FolderAnchor):
        table, private = credentials.split_link(table, "checkpoints")
    values, private_name = msgspec.to_builtins(table), settings.private_name(name)
    with own_config.locked(home):
        before = config.load_anchors(home.config).get(name)
        is_same = before == values and credentials.read(home).get(private_name, {}) == private
        if before is not None and not is_same and not replace:
            raise WrongCall(f"There is an anchor {name} already. Pass --replace, or --name.")
        for other in settings.configured(home):
            if other.id == anchor.id and other.name != name:
                raise WrongCall(f"That is the anchor {other.name} already.")
        with credentials.saving(home, private_name, private):
            own_config.set_table(home, SECTION, name, values)
    store.take_in()
    _run_all(home, [anchor], PATIENCE_SECONDS, again=True)
    return survey(store, [name])


def remove(home: Home, name: str) -> None:
    """Its receipts stay, and so does any alarm."""
    with own_config.locked(home):
        if name not in (tables := config.load_anchors(home.config)):
            raise _unknown(name, list(tables))
        own_config.set_table(home, SECTION, name, {})
        credentials.forget(home, settings.private_name(name))


def now(store: Store, names: Sequence[str] = ()) -> Anchors:
    known = settings.survey(store.home)
    if not known:
        raise WrongCall("There is no anchor. See `provevi anchor add --help`.")
    if missing := [name for name in names if name not in known]:
        raise _unknown(missing[0], list(known))
    store.take_in()
    chosen = [each for each in settings.configured(store.home) if not names or each.name in names]
    late = _run_all(store.home, chosen, PATIENCE_SECONDS)
    found = survey(store, names)
    for view in found.anchors:
        view.error = "It hasn't answered yet." if view.name in late else view.error
    return found


def after_run(home: Home, seconds: float) -> Iterator[str]:
    """Yield what there is to tell. A machine that is thrown away gets no later chance."""
    with closing(Ledger(home)) as ledger:
        anchors = settings.configured(home)
        waiting = [each for each in anchors if state.progress(home, each.id).waiting(ledger)]
    late = _run_all(home, waiting, seconds)
    for anchor in waiting:
        error = state.progress(home, anchor.id).error
        if cause := "It hasn't answered yet." if anchor.name in late else error:
            yield f"The anchor {anchor.name} lacks this run, until `provevi anchor now`. {cause}"
    if alarms(home):
        yield "An anchor disagrees with the store. See `provevi anchor list`."


def survey(store: Store, names: Sequence[str] = ()) -> Anchors:
    views = [
        AnchorView(name=name, fault=each) if isinstance(each, str) else _view(store.ledger, each)
        for name, each in settings.survey(store.home).items()
        if not names or name in names
    ]
    log = store.ledger.log()
    return Anchors(views, alarms(store.home), log.origin, log.verifier_key)


def alarms(home: Home) -> list[Alarm]:
    return state.alarms(home)


def accept(store: Store, shown: Sequence[Alarm], reason: str) -> Anchors:
    """Leave the logs that these alarms are about, and have every anchor see that."""
    from provevi.anchors import acceptance
    from provevi.capture.gate import Gate

    acceptance.accept(store.ledger, shown, Gate(store.home).clean_name(reason))
    _run_all(store.home, settings.configured(store.home), PATIENCE_SECONDS)
    return survey(store)


def _run_all(home: Home, anchors: list[Anchor], seconds: float, again: bool = False) -> list[str]:
    """Side by side. Return the names of those that haven't ended in time."""
    if not anchors:
        return []
    from provevi.anchors import rounds

    deadline = time.monotonic() + seconds
    threads = [
        threading.Thread(target=rounds.run, args=(home, each, again), name=each.name, daemon=True)
        for each in anchors
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    return [thread.name for thread in threads if thread.is_alive()]


def _view(ledger: Ledger, anchor: Anchor) -> AnchorView:
    progress, anchored, at_ms = state.progress(ledger.home, anchor.id), 0, None
    for log in ledger.logs():
        if (sent := progress.sent.get(log.origin)) and sent.size <= log.size:
            anchored, at_ms = log.first_entry + sent.size, sent.at_ms
    return AnchorView(
        name=anchor.name,
        kind=anchor.kind,
        where=anchor.where,
        every_seconds=anchor.table.every_seconds,
        anchored=anchored,
        exposed=ledger.log().end - anchored,
        anchored_at=to_time(at_ms),
        error=progress.error,
    )


def _way_to(url: str) -> dict[str, Any]:
    """The recorder has a clean environment, so write down the proxy and authorities of this one."""
    is_tls = urls.origin(urls.check(url, "The address"))[0] == "https"
    bundle = is_tls and network.bundle_in_environment()
    certificate = os.path.abspath(bundle) if bundle else None
    return {"url": url, "proxy": network.proxy_for(url, None), "certificate": certificate}


def _unknown(name: str, names: list[str]) -> NotFound:
    return NotFound(f"There is no anchor {name}. There are: {', '.join(names) or 'none'}.")
