"""Tell which secrets to rotate."""

import re

from provevi import config
from provevi.api.store import EVERYTHING, Store, query
from provevi.errors import NotFound, WrongCall
from provevi.index import totals
from provevi.index.secrets import Tracer
from provevi.model.secrets import Secret, SecretList
from provevi.model.views import Filters

_NAME = re.compile(r"(?:\[?redacted:[a-z-]+:)?([0-9a-f]{1,12})\]?")


@query
def secrets(
    store: Store, filters: Filters = EVERYTHING, fingerprint: str | None = None
) -> SecretList:
    """`fingerprint`, or its start, asks for one secret, with where it entered each session."""
    chosen = {row.id: row for row in totals.matching(store.index.db, store.select(filters))}
    tracer = Tracer(store.index, chosen, strays=filters == EVERYTHING)
    found = tracer.secrets() if fingerprint is None else [_named(tracer, fingerprint)]
    found.sort(key=_most_pressing)
    return SecretList(found, config.load(store.home.config).privacy.redact)


def _named(tracer: Tracer, text: str) -> Secret:
    if not (name := _NAME.fullmatch(text.strip().lower())):
        raise WrongCall(f"{text[:80]!r} isn't a fingerprint. One has 12 hex digits.")
    found = tracer.secrets(name[1], in_full=True)
    if not found:
        raise NotFound(f"No fingerprint starts with {name[1]}. `provevi secrets` lists them.")
    if len(found) > 1:
        names = ", ".join(secret.fingerprint for secret in found[:8]) + ", …" * (len(found) > 8)
        raise WrongCall(f"{len(found)} fingerprints start with {name[1]}: {names}")
    return found[0]


def _most_pressing(secret: Secret) -> tuple[int, float]:
    at = secret.first.at
    return (True, None, False).index(secret.seen_by_model), -at.timestamp() if at else 0
