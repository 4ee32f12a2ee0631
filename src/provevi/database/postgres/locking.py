"""A schema's write lock, and its named locks."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from hashlib import blake2b

from psycopg import errors

from provevi.database.interface import PATIENCE_MS, Busy
from provevi.database.postgres.link import explained
from provevi.database.postgres.outbox import Outbox
from provevi.database.postgres.pool import Pool

# A writer finds its rows by keys. With no scans of whole tables, one plan suits all values.
_WRITE_LOCK = f"""
    SELECT set_config('lock_timeout', $1, true), pg_advisory_xact_lock($2),
        set_config('lock_timeout', '{PATIENCE_MS}', true),
        set_config('enable_seqscan', 'off', true),
        set_config('plan_cache_mode', 'force_generic_plan', true)
"""
_LOCK = """
    SELECT set_config('lock_timeout', $1, true), set_config('idle_session_timeout', $2, false),
        pg_advisory_lock($3)
"""
_UNLOCK = "SELECT pg_advisory_unlock_all(), set_config('idle_session_timeout', '0', false)"


def begin_writing(outbox: Outbox, schema: str, patience_ms: int) -> None:
    outbox.control("BEGIN")
    if schema.endswith("_index"):  # What a crash takes of an index is read again.
        outbox.control("SET LOCAL synchronous_commit = off")
    outbox.add(_WRITE_LOCK, (str(patience_ms), _key(schema, "")), None)
    with explained:
        try:
            outbox.send()
        except errors.LockNotAvailable as error:
            raise Busy(f"Another process has locked {schema}. Try again.") from error


@contextmanager
def turn(pool: Pool, schema: str, name: str, seconds: float) -> Iterator[int | None]:
    """Yield the lock's key if it was free in time. Once it is lost, no transaction commits."""
    with pool.lend(schema) as link:
        try:
            held, key, wait_ms = None, _key(schema, name), max(int(seconds * 1000), 1)
            with explained, suppress(errors.LockNotAvailable):
                link.outbox.add(_LOCK, (str(wait_ms), str(pool.lease_ms), key), None)
                link.outbox.send()
                held = key
            with nullcontext() if held is None else pool.relying_on(link):
                yield held
        finally:
            with explained:  # A lock may be granted just as the wait for it ends.
                link.outbox.add(_UNLOCK, (), None)
                link.outbox.send()


def _key(schema: str, lock: str) -> int:
    return int.from_bytes(blake2b(f"{schema} {lock}".encode(), digest_size=8).digest()) >> 1
