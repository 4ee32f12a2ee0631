"""The one door into the store. Nothing is written before it has passed through here."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from provevi import config, limits
from provevi.agents import faults, registry
from provevi.agents.counting import counted
from provevi.capture.run import notes
from provevi.errors import ProveviError
from provevi.home import Home, Note, RunHome
from provevi.model.records import Origin, Record
from provevi.privacy import erased
from provevi.privacy.erased import ErasedSecrets
from provevi.privacy.places import Places
from provevi.privacy.redactor import Redactor

NAMES_KEPT = 256


class Gate:
    def __init__(self, home: Home) -> None:
        self.home = home
        faults.keep_in(home.path)
        self._stamp = self._rules_stamp()
        privacy = config.load_privacy(home.config)
        self._stored_as = lru_cache(NAMES_KEPT)(self.clean_name)
        self.places = Places(home, privacy.exclude, self._stored_as)
        self._redacts = privacy.redact
        self._redactor = Redactor(home.key("fingerprint"), privacy.patterns)
        self._erased = ErasedSecrets.load(home)

    def current(self) -> "Gate":
        """Return this gate, or a new one if the rules have changed."""
        return self if self._stamp == self._rules_stamp() else Gate(self.home)

    def clean(self, record: Record) -> Record:
        origin, data = record.origin, record.data
        if len(data) > limits.RECORD_BYTES:
            origin.full_bytes, data = origin.full_bytes or len(data), data[: limits.RECORD_BYTES]
        if origin.full_bytes is not None:
            # Half a secret matches no pattern, so the cut goes back to the start of its word.
            data = data[:-4096] + re.sub(rb"(?<!\S)\S*\Z", b"", data[-4096:])
        if origin.route != "file":
            data = self._redactor.strip_identity(data, registry.identity_fields(origin.agent))
        self._clean_names(origin)
        if isinstance(self.home, RunHome) and not origin.marker:
            notes.note_session(self.home, origin)
            # A session file also holds what was done before the run.
            origin.run = None if origin.route == "file" else self.home.run
        record.data = self._redacted(self._without_erased(origin, data) if self._erased else data)
        return record

    def clean_name(self, path: str) -> str:
        data = path.encode()
        data = self._redactor.replace(data, self._erased.find(data) if self._erased else ())
        return self._redacted(data).decode(errors="replace")

    def _clean_names(self, origin: Origin) -> None:
        """The origin repeats names from the data."""
        stored_as = self._stored_as
        origin.source = stored_as(origin.source)
        origin.session = origin.session and stored_as(origin.session)
        origin.name = origin.name and stored_as(origin.name)
        if origin.route == "otlp" and origin.agent not in registry.ADAPTERS:
            origin.agent = stored_as(origin.agent)

    def _redacted(self, data: bytes) -> bytes:
        return self._redactor.redact(data) if self._redacts else data

    def _without_erased(self, origin: Origin, data: bytes) -> bytes:
        """An erased PIN may be a later token count, and an erased word a member's name."""
        if not (found := self._erased.find(data)):
            return data
        cleaned, before = self._redactor.replace(data, found), counted(Record(origin, data))
        if before is None or counted(Record(origin, cleaned)) == before:
            return cleaned
        return self._redactor.replace(data, erased.in_prose(data, found))

    def _rules_stamp(self) -> object:
        return _stamp(self.home.config), _stamp(self.home.erased)


def _stamp(path: Path | Note) -> object:
    with suppress(OSError):
        if not isinstance(path, Path):
            return path.read_bytes()
        found = path.stat()
        return found.st_ino, found.st_size, found.st_mtime_ns
    return None


def cause_of(error: Exception) -> str:
    """Only provevi's own messages are sure to quote nothing of what was to be recorded."""
    if isinstance(error, config.ConfigError):
        return "config.toml is broken"
    if isinstance(error, ProveviError):
        return str(error).rstrip(".")
    return getattr(error, "strerror", None) or type(error).__name__
