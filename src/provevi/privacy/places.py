"""Excluded folders, and a memory of which sessions worked in one.

Telemetry and raw bodies name a session but no folder, so hooks and files have to tell.
"""

import os
from collections.abc import Iterable, Sequence

from provevi.home import Home, open_private


class Places:
    def __init__(self, home: Home, excluded: Sequence[str]) -> None:
        self._home = home
        self._excluded = tuple(sorted({form for folder in excluded for form in _forms(folder)}))

    def __bool__(self) -> bool:
        return bool(self._excluded)

    def allows(self, session: str | None, folders: Iterable[str] = ()) -> bool | None:
        """Note where a session works, and tell whether it may be recorded. None is "not known".

        Once it has been in an excluded folder, its context holds what it saw there, so it stays
        excluded wherever it goes next.
        """
        if not self._excluded:
            return True
        forms = [form for folder in folders for form in _forms(folder)]
        allowed = not any(form.startswith(self._excluded) for form in forms) if forms else None
        if session is None:
            return allowed
        # The memory is of one list of folders, so a change to the list takes effect at once.
        name = self._home.digest("place", repr((self._excluded, session)).encode()).hex()
        marks = {verdict: self._home.places / f"{name}.{verdict:d}" for verdict in (False, True)}
        if allowed is not None and not marks[allowed].exists():
            self._home.places.mkdir(mode=0o700, exist_ok=True)
            os.close(open_private(marks[allowed], os.O_CREAT | os.O_WRONLY))
        return next((verdict for verdict, mark in marks.items() if mark.exists()), None)


def _forms(folder: str) -> set[str]:
    """A folder as written and with its links resolved, each with a closing slash."""
    path = os.path.normpath(os.path.expanduser(folder.replace("\0", "")))
    real = os.path.realpath(path) if os.path.isabs(path) else path
    return {os.path.join(form, "") for form in (path, real)}
