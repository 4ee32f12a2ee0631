"""Which database the objects in a bucket belong to.

A sweep deletes what no row names. So two copies of a database would destroy each other's blocks.
"""

import os
from hashlib import sha256

import msgspec
from msgspec import Struct
from psycopg.conninfo import conninfo_to_dict

from provevi.database.postgres.bucket import Bucket
from provevi.database.postgres.lineage import Lineage
from provevi.database.postgres.session import Session
from provevi.errors import Unavailable


class _Deed(Struct):
    lineage: Lineage
    addresses: list[str]  # Where replicas have reached it.


class Owner:
    def __init__(self, bucket: Bucket, folder: str, db: Session, url: str) -> None:
        self._bucket, self._key, self._db = bucket, f"{folder}.owner", db
        self._address = _address(url)

    def check(self) -> None:
        """A standby that answers at its primary's address has replaced it, and inherits."""
        if (kept := self._bucket.get(self._key)) is None:
            self.claim()
            return
        deed, ours = msgspec.json.decode(kept, type=_Deed), self._db.lineage
        is_same, is_there = deed.lineage == ours, self._address in deed.addresses
        if not (is_same or (is_there and deed.lineage.database == ours.database)):
            raise Unavailable(
                f"The bucket {self._bucket.name} belongs to another copy of this database, whose "
                "blocks this one would delete. If that copy is gone for good, or has a bucket of "
                "its own, run `provevi hub bucket claim`."
            )
        if not (is_same and is_there):
            self._write(_Deed(ours, sorted({*deed.addresses, self._address})))

    def claim(self) -> None:
        self._write(_Deed(self._db.lineage, [self._address]))

    def _write(self, deed: _Deed) -> None:
        self._bucket.put(self._key, msgspec.json.encode(deed))


def _address(url: str) -> str:
    given = conninfo_to_dict(url)
    names = ("host", "hostaddr", "port", "service")
    parts = [given.get(name) or os.environ.get(f"PG{name.upper()}") for name in names]
    return sha256(repr(parts).encode()).hexdigest()[:16]
