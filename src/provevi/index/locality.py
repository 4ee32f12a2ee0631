"""Whether an index's sessions ran on this machine, whose processes and files then tell of them."""

import os
import posixpath
from collections.abc import Callable, Mapping
from weakref import WeakKeyDictionary

from provevi.database import Connection
from provevi.errors import WrongCall
from provevi.model.views import State

Reported = Mapping[str, State]  # The sessions that other machines say are live, by their ids.
Reports = Callable[[], Reported]

_REPORTS = WeakKeyDictionary[Connection, Reports]()


def rely_on(db: Connection, reports: Reports) -> None:
    """This index's sessions run on other machines, so their process ids mean nothing here."""
    _REPORTS[db] = reports


def is_local(db: Connection) -> bool:
    return db not in _REPORTS


def reported(db: Connection) -> Reported | None:
    return None if is_local(db) else _REPORTS[db]()


def spellings(db: Connection, path: str) -> set[str]:
    """Return the whole paths that one may stand for. A hub asks nothing of its own files."""
    if "\0" in path:
        raise WrongCall("A path can't hold a null character.")
    if is_local(db):
        whole = os.path.abspath(os.path.expanduser(path))
        return {whole, os.path.realpath(whole)}
    if not path.startswith("/"):
        raise WrongCall(f"A hub can't tell where {path!r} is. Give the whole path, or its end.")
    return {posixpath.normpath(path)}
