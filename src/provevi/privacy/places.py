"""Excluded folders, and a memory of which sessions worked in one or ran off the record.

Telemetry and raw bodies name a session but no folder, so hooks and files have to tell.
"""

import os
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from provevi.home import Home, open_private

OFF_THE_RECORD = "off the record"  # Stands among the folders, each of which starts with a slash.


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
        if session is not None and self._mark(session, OFF_THE_RECORD).exists():
            return False
        if not self._excluded:
            return True
        forms = [form for folder in folders for form in _forms(folder)]
        entered = [folder for folder in self._excluded if any(f.startswith(folder) for f in forms)]
        if session is None:
            return not entered if forms else None
        for folder in entered:
            self._note(session, folder)
        if any(self._mark(session, folder).exists() for folder in self._excluded):
            return False
        # This holds for one list only, so a folder that is added takes effect at once.
        if forms:
            self._note(session, self._excluded)
        return self._mark(session, self._excluded).exists() or None

    def keep_out(self, session: str) -> None:
        self._note(session, OFF_THE_RECORD)

    def inherit(self, session: str, earlier: str) -> None:
        """A fork has been wherever the session that it continues has."""
        for folder in (OFF_THE_RECORD, *self._excluded):
            if self._mark(earlier, folder).exists():
                self._note(session, folder)

    def _mark(self, session: str, subject: str | tuple[str, ...]) -> Path:
        """The file that says: it has been in this folder, or was seen outside all of these."""
        name = self._home.digest("place", ascii((session, subject)).encode())
        return self._home.places / name.hex()

    def _note(self, session: str, subject: str | tuple[str, ...]) -> None:
        self._home.places.mkdir(mode=0o700, exist_ok=True)
        os.close(open_private(self._mark(session, subject), os.O_CREAT | os.O_WRONLY))


def _forms(folder: str) -> set[str]:
    """A folder as written and with its links resolved, each with a closing slash."""
    path = os.path.normpath(os.path.expanduser(folder.replace("\0", "")))
    real = os.path.realpath(path) if os.path.isabs(path) else path
    forms = {os.path.join(form, "") for form in (path, real)}
    if sys.platform == "darwin":  # Its file systems ignore case, and how accents are composed.
        return {unicodedata.normalize("NFC", form).casefold() for form in forms}
    return forms
