"""Excluded folders, and a memory of which sessions worked in one or ran off the record.

Telemetry and raw bodies name a session but no folder, so hooks and files have to tell.
"""

import os
import sys
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from urllib.parse import unquote

from provevi.home import Home, Note, append_private
from provevi.model import paths

OFF_THE_RECORD = "off the record"  # Stands among the folders, each of which starts with a slash.
FORK, TRACED = "a fork", "of known parents"
TIED = "tied to others"


class Places:
    def __init__(
        self, home: Home, excluded: Sequence[str], stored_as: Callable[[str], str] = str
    ) -> None:
        """A session whose id holds a secret is `stored_as` another name, and is known by both."""
        self._home, self._stored_as = home, stored_as
        self._excluded = tuple(sorted({form for folder in excluded for form in _forms(folder)}))

    def __bool__(self) -> bool:
        return bool(self._excluded)

    @property
    def may_refuse(self) -> bool:
        """False for as long as nothing was ever to be kept out."""
        return bool(self._excluded) or self._home.places.exists()

    def allows(self, session: str | None, folders: Iterable[str] = ()) -> bool | None:
        """Note where a session works, and tell whether it may be recorded. None is "not known".

        Once it has been in an excluded folder, its context holds what it saw there, so it stays
        excluded wherever it goes next. So a fork isn't known until its parent is.
        """
        if not self.may_refuse:
            return True
        allowed = self._allows(session, folders)
        return None if allowed and session and self._is_untraced(self._key(session)) else allowed

    def _allows(self, session: str | None, folders: Iterable[str]) -> bool | None:
        names = {session, self._stored_as(session)} if session is not None else ()
        line = self._with_ties(*names)
        if any(self._mark(each, OFF_THE_RECORD).exists() for each in line):
            return False
        if not self._excluded:
            return True
        forms = [form for folder in folders for form in _forms(folder)]
        entered = [folder for folder in self._excluded if any(f.startswith(folder) for f in forms)]
        if session is None:
            return not entered if forms else None
        for name, folder in product(names, entered):
            self._note(name, folder)
        if any(self._mark(each, folder).exists() for each in line for folder in self._excluded):
            return False
        # This holds for one list only, so a folder that is added takes effect at once.
        if forms:
            self._note(session, self._excluded)
        return self._mark(self._key(session), self._excluded).exists() or None

    def keep_out(self, session: str) -> None:
        self._note(session, OFF_THE_RECORD)

    def note_fork(self, session: str) -> None:
        self._note(session, FORK)

    def inherit(self, session: str, *earlier: str) -> None:
        """A fork has been wherever the sessions that it continues have."""
        if not (parents := set(earlier) - {session}) or not self.may_refuse:
            return
        line = self._with_ties(*parents)
        for folder in (OFF_THE_RECORD, *self._excluded):
            if any(self._mark(each, folder).exists() for each in line):
                self._note(session, folder)
        is_untraced = any(self._is_untraced(self._key(parent)) for parent in parents)
        self._note(session, FORK if is_untraced else TRACED)

    def tie(self, session: str, parent: str) -> None:
        """Unlike a fork, a child still hears from its parent, and is kept out whenever that is."""
        if self.may_refuse and (key := self._key(parent)) not in self._with_ties(session):
            self._note(session, TIED)
            append_private(self._mark(self._key(session), TIED), f"{key}\n".encode())

    def _with_ties(self, *sessions: str) -> set[str]:
        """Return their keys, and those of all that they are tied to."""
        found, waiting = set[str](), list(map(self._key, sessions))
        while waiting:
            if (key := waiting.pop()) not in found:
                found.add(key)
                with suppress(FileNotFoundError, NotADirectoryError):
                    waiting += self._mark(key, TIED).read_bytes().decode().split()
        return found

    def _is_untraced(self, key: str) -> bool:
        return self._mark(key, FORK).exists() and not self._mark(key, TRACED).exists()

    def _key(self, session: str) -> str:
        return self._home.digest("place", ascii(session).encode()).hex()

    def _mark(self, key: str, subject: str | tuple[str, ...]) -> Path | Note:
        """The file that says: it has been in this folder, or was seen outside all of these."""
        name = self._home.digest("place", ascii((key, subject)).encode())
        return self._home.places / name.hex()

    def _note(self, session: str, subject: str | tuple[str, ...]) -> None:
        self._home.places.mkdir(mode=0o700, exist_ok=True)
        self._mark(self._key(session), subject).touch(0o600)


def _forms(folder: str) -> set[str]:
    """A folder as written and with its links resolved, each with a closing slash."""
    if folder.startswith("file://"):  # As editors name a workspace.
        folder = unquote(folder.removeprefix("file://"))
    path = os.path.normpath(os.path.expanduser(folder.replace("\0", "")))
    if not paths.normal(path).startswith("/"):  # Nothing says what it is relative to.
        return set()
    real = os.path.realpath(path) if os.path.isabs(path) else path
    forms = {os.path.join(form, "") for form in (path, real)}
    if sys.platform == "darwin":  # Its file systems ignore case, and how accents are composed.
        return {unicodedata.normalize("NFC", form).casefold() for form in forms}
    return forms
