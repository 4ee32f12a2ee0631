"""Find the text behind a fingerprint. Only with that can its other copies be found."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

from provevi import config
from provevi.api.store import Store
from provevi.capture import compressed, discovery
from provevi.model.records import Record
from provevi.privacy.erased import SHORTEST_BYTES
from provevi.privacy.escapes import layers
from provevi.privacy.matching import any_placeholder
from provevi.privacy.redactor import Redactor

REMEMBERED_WORDS = 500_000

_WORD = re.compile(rb"[^\s\"'`]{%d,512}" % SHORTEST_BYTES)
_PARTS = [
    re.compile(rb"%b{%d,}" % (letter, SHORTEST_BYTES)) for letter in (rb"[\w+/.-]", rb"[\w-]")
]


def recover(store: Store, fingerprint: bytes) -> bytes | None:
    home = store.home
    redactor = Redactor(home.key("fingerprint"), config.load_privacy(home.config).patterns)
    candidates = chain(_in_agents_files(store, redactor, fingerprint), _in_ledger(store, redactor))
    for candidate in candidates:
        if redactor.fingerprint(candidate) == fingerprint:
            return list(layers(candidate))[-1]
    return None


def _in_agents_files(store: Store, redactor: Redactor, fingerprint: bytes) -> Iterator[bytes]:
    """Where a placeholder was stored, the agent's own file may still have the secret."""
    placeholder, seen = any_placeholder([fingerprint]), set()
    for entry in store.ledger.entries_from(0):
        if entry.body and placeholder.search(entry.body):
            origin = Record.from_body(entry.body).origin
            if origin.route == "file" and origin.name and origin.name not in seen:
                seen.add(origin.name)
                with suppress(OSError), compressed.open_plain(origin.name) as file:
                    for line in discovery.lines_of(file):
                        yield from redactor.secrets(line)


def _in_ledger(store: Store, redactor: Redactor) -> Iterator[bytes]:
    """It was stored before a rule knew it, or stands where no rule can tell that it is one."""
    seen, end = set[bytes](), store.ledger.end()
    for entry in store.ledger.entries_from(0):
        store.progress("Looking for its text", entry.id, end)
        if entry.body:
            yield from redactor.secrets(entry.body)
            *_, text = layers(entry.body)
            seen = seen if len(seen) < REMEMBERED_WORDS else set()
            seen |= (new := set(_WORD.findall(text)) - seen)
            yield from _readings(new)


def _readings(words: Iterable[bytes]) -> set[bytes]:
    """A word may have a name in front of it, or punctuation around it."""
    found = set(words)
    found |= {re.split(rb"[=:]", word, maxsplit=1)[-1] for word in found}
    found |= {part for pattern in _PARTS for part in pattern.findall(b" ".join(found))}
    return found | {word.strip(b".,;:()[]{}<>") for word in found}
