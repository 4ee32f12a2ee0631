"""Erase a secret from every entry. Each gets a cleaned replacement, which is read in its place."""

import hmac
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec

from provevi import limits
from provevi.agents import registry
from provevi.agents.counting import counted
from provevi.api.erasing import recovery
from provevi.api.erasing.plan import Plan
from provevi.api.store import Store, query
from provevi.capture import spool
from provevi.errors import NotFound, ProveviError, WrongCall
from provevi.index import holdings
from provevi.ledger import blocks, erasing, header
from provevi.ledger.header import EntryKind
from provevi.ledger.ledger import PAGE_BYTES, Entry
from provevi.model.erasure import Erasure, Match
from provevi.model.records import Record
from provevi.model.wording import count
from provevi.privacy.erased import SHORTEST_BYTES, ErasedSecrets
from provevi.privacy.matching import any_placeholder
from provevi.privacy.redactor import Redactor


def in_file(store: Store, path: Path, reason: str) -> "SecretErasure":
    """Each line is a secret, so a key of many lines is found however it was numbered or wrapped."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limits.SECRETS_FILE_CHARACTERS + 1)
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it isn't UTF-8 text"
        raise WrongCall(f"{path} can't be read: {cause}.") from None
    if len(text) > limits.SECRETS_FILE_CHARACTERS:
        raise WrongCall(f"{path} has over {limits.SECRETS_FILE_CHARACTERS:,} characters.")
    lines = [line.strip().encode() for line in text.split("\n")]
    secrets = {line: at for at, line in enumerate(lines, 1) if len(line) >= SHORTEST_BYTES}
    if not 0 < len(secrets) <= limits.ERASED_SECRETS or any(b"\0" in line for line in lines):
        raise WrongCall(
            f"{path} must be UTF-8 text with 1 to {limits.ERASED_SECRETS} lines of at least "
            f"{SHORTEST_BYTES} characters: a secret on each."
        )
    plan = SecretErasure(store, reason, secrets)
    if short := sum(0 < len(line) < SHORTEST_BYTES for line in lines):
        plan.report.notes.append(f"{count(short, 'line')} of the file: too short to look for.")
    plan.report.copies.insert(0, str(path))
    return plan


def by_fingerprint(store: Store, text: str, reason: str) -> "SecretErasure":
    """`text` may also be a whole placeholder. It isn't quoted, as it may be the secret itself."""
    if not (match := re.fullmatch(r"(?i)(?:\[?REDACTED:[a-z-]+:)?([0-9a-f]{12})\]?", text.strip())):
        raise WrongCall(
            "--secret takes a fingerprint: the 12 hex digits in a placeholder. Never put the "
            "secret itself on a command line. Save it to a file, and use --matching-file."
        )
    fingerprint = match[1].lower()
    store.take_in()
    secret = recovery.recover(store, fingerprint.encode())
    secrets = {secret: 0} if secret and len(secret) >= SHORTEST_BYTES else {}
    plan = SecretErasure(store, reason, secrets, fingerprint.encode())
    if not secrets:
        if not plan.is_known:
            raise NotFound(f"No secret in this store has the fingerprint {fingerprint}.")
        plan.report.notes.append(
            "Its text couldn't be found, so a copy inside a longer word or phrase would stay. "
            "--matching-file finds those."
        )
    return plan


class SecretErasure(Plan):
    def __init__(
        self, store: Store, reason: str, secrets: dict[bytes, int], fingerprint: bytes = b""
    ) -> None:
        """Each secret comes with its line in a file, or 0."""
        super().__init__(store, Erasure("secret", reason))
        self._redactor, self._secrets = Redactor(store.home.key("fingerprint")), secrets
        self._erased = ErasedSecrets(store.home)
        for secret in secrets:
            self._erased.add(secret)
        fingerprints = {fingerprint, *map(self._redactor.fingerprint, secrets)} - {b""}
        self._placeholder = any_placeholder(fingerprints)
        self._sources: set[int] = set()  # Those that hold it, or its placeholder.
        self._reasons: list[int] = []  # Earlier erasures whose reason holds it.
        self._hits, self._searched = Counter[bytes](), 0
        query(self._look)(store)

    @property
    def is_known(self) -> bool:
        return bool(self._sources)

    def _look(self, store: Store) -> None:
        self._search()
        entries, origins, sources = list(self._reasons), {}, set()
        for source in sorted(self._sources):
            for entry, cleaned in self._changes(source):
                _check_still_readable(entry, cleaned)
                entries.append(entry.replaced_by or entry.id)
                sources.add(source)
                origin = Record.from_body(entry.body or b"").origin
                origins[origin.name] = origin
        self._describe(entries, holdings.sessions_in(store.index.db, sources))
        for each in self.report.sessions:  # The secret may be in its first prompt.
            each.title = each.title and self._clean(each.title.encode()).decode(errors="replace")
        self.report.matches = [
            Match(self._redactor.fingerprint(secret).decode(), line or None, self._hits[secret])
            for secret, line in self._secrets.items()
        ]
        self.report.notes.append("Each entry gets a cleaned copy, so all else stays readable.")
        if self._secrets:
            self.report.notes.append("It will be removed from later records too. Rotate it.")
        self._list_copies(origins.values())

    def _search(self) -> None:
        store = self._store
        end = store.ledger.end()
        for entry in store.ledger.entries_from(self._searched, as_stored=True):
            store.progress("Searching", entry.id, end)
            self._searched, body = entry.id + 1, entry.body or b""
            if entry.is_damaged:
                raise ProveviError(f"Entry {entry.id} can't be searched. Run `provevi verify`.")
            found = {each.secret or b"" for each in self._erased.find(body)}
            self._hits.update(found)
            if header.kind(entry.header) == EntryKind.ERASURE:
                self._reasons += [entry.id] if found else []
            elif found or self._placeholder.search(body):
                self._sources.add(entry.source)

    def _changes(self, source: int) -> Iterator[tuple[Entry, bytes]]:
        unhash = None
        for entry in self._store.ledger.entries_of([source]):
            if entry.body is None:
                continue
            head, _, data = self._clean(entry.body).partition(b"\n")
            origin = Record.from_body(entry.body).origin
            if not unhash and (adapter := registry.get(origin.agent)):
                unhash = adapter.unhasher(self._disguise)
            if unhash:
                data = unhash(data, bool(self._placeholder.search(data)))
            if (cleaned := b"\n".join((head, data))) != entry.body:
                yield entry, cleaned

    def _clean(self, data: bytes) -> bytes:
        return self._redactor.replace(data, self._erased.find(data))

    def _disguise(self, digest: bytes) -> bytes:
        """It looks like the hash, but is known again, so a second run changes nothing."""
        key, half = self._store.home.key("disguise"), len(digest) // 2

        def keyed(data: bytes, length: int) -> bytes:
            return hmac.digest(key, data, "sha512").hex()[:length].encode()

        if digest[half:] == keyed(digest[:half], len(digest) - half):
            return digest
        return (start := keyed(digest, half)) + keyed(start, len(digest) - half)

    def _shut_out(self) -> None:
        if self._erased:
            self._erased.keep()

    def _destroy(self, why: bytes) -> None:
        ledger = self._store.ledger
        self._search()  # What has arrived since the plan was made.
        for done, source in enumerate(sorted(self._sources)):
            self._store.progress("Erasing", done, len(self._sources))
            with erasing.amending(ledger):
                self._replace(source, why)
        with erasing.amending(ledger):
            self.report.erased += erasing.erase(ledger, self._reasons, why)
        spool.discard_leftovers(self._store.home, self._erased.find)

    def _replace(self, source: int, why: bytes) -> None:
        """The new bodies are sealed first, as the source can't be read while it is changed."""
        originals, sealed = [], []
        for page in blocks.fill(self._changes(source), lambda change: len(change[1]), PAGE_BYTES):
            originals += [entry.id for entry, _ in page]
            sealed += blocks.seal([cleaned for _, cleaned in page])
        erasing.replace(self._store.ledger, originals, sealed, why)
        self.report.erased += len(originals)
        self.report.replaced += len(originals)


def _check_still_readable(entry: Entry, cleaned: bytes) -> None:
    if _counted(entry.body or b"") != _counted(cleaned):
        raise ProveviError(
            f"That text is part of the structure of entry {entry.id}, whose totals would change "
            "without it. Nothing was changed. `erase --session` destroys a whole session."
        )


def _counted(body: bytes) -> object:
    try:
        record = Record.from_body(body)
    except msgspec.DecodeError:
        return None
    return record.origin.agent, record.origin.route, record.origin.format, counted(record)
