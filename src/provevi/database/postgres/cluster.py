"""A database and a bucket that hold any number of stores."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path

from provevi.database.interface import PATIENCE_MS, Part, Remote
from provevi.database.postgres import dialect, notes
from provevi.database.postgres.bucket import SIGN, Bucket, BucketShelf
from provevi.database.postgres.connection import Postgres
from provevi.database.postgres.owner import Owner
from provevi.database.postgres.pool import Pool
from provevi.errors import ProveviError, Unavailable, WrongCall
from provevi.home import SECRET_BYTES, Note

CONNECTIONS = 24
WORKER_CONNECTIONS = 8  # One job at a time needs no more.
HOLD_SECONDS = 2


class Cluster:
    """One for each process, and for all its threads. `key` wraps the stores' keys.

    Each schema's name starts with `prefix`, so hubs with different ones can share a database.
    """

    def __init__(
        self,
        url: str,
        bucket: Bucket,
        key: bytes,
        *,
        prefix: str = "hub",
        connections: int = CONNECTIONS,
    ) -> None:
        if len(key) != SECRET_BYTES:
            raise WrongCall(f"The hub's key is {SECRET_BYTES} random bytes, not {len(key)}.")
        self.url, self.bucket, self.key, self._prefix = url, bucket, key, prefix
        self._again = partial(Cluster, url, bucket, key, prefix=prefix)
        self._pool, self._is_ready = Pool(url, connections), False

    def __reduce__(self) -> tuple[Callable[[], "Cluster"], tuple[()]]:
        """A worker that is sent it makes connections of its own."""
        return partial(self._again, connections=WORKER_CONNECTIONS), ()

    def close(self) -> None:
        self._pool.close()

    def home(self, name: str, folder: Path, beside: "StoredHome | None" = None) -> "StoredHome":
        """Make the store if need be. It shares its bucket's owner and holds with `beside`.

        `folder` may hold `config.toml`, and needn't exist.
        """
        return StoredHome(self, self._schema(name), folder, beside)

    def database(self, name: str) -> Postgres:
        """Return a schema for tables that are no store's, making it if need be."""
        self.prepare()
        (db := self.connect(self._schema(name))).make_schema()
        return db

    def notify(self, news: str) -> None:
        self.connect(dialect.SHARED).execute("SELECT pg_notify(?, ?)", (self._prefix, news))

    @contextmanager
    def listening(self, heard: Callable[[str], None], missed: Callable[[], None]) -> Iterator[None]:
        """Both are called on another thread: `missed` each time that it has begun to listen."""
        ended = threading.Event()
        listen = partial(self._pool.listen, self._prefix, heard, missed, ended)
        threading.Thread(target=listen, name="listener", daemon=True).start()
        try:
            yield
        finally:
            ended.set()

    def has(self, name: str) -> bool:
        """Whether that store or schema is there. It makes nothing."""
        return self.connect(self._schema(name)).format > 0

    def connect(self, schema: str) -> Postgres:
        return Postgres(self._pool, schema)

    def _schema(self, name: str) -> str:
        schema = f"{self._prefix}_{name}"
        if not re.fullmatch("[a-z][a-z0-9_]{0,56}", schema) or schema.endswith("_index"):
            raise WrongCall(f"{schema!r} can't name a schema: use up to 57 of a-z, 0-9 and _.")
        return schema

    def prepare(self) -> None:
        if not self._is_ready:
            shared = self.connect(dialect.SHARED)
            if (encoding := shared.execute("SHOW server_encoding").get) != "UTF8":
                raise ProveviError(f"The database's encoding is {encoding}. Make one in UTF8.")
            shared.make_schema(dialect.SHARED_STEPS)
            self._is_ready = True


class StoredHome(Remote):
    """The ledger and the notes have a schema. So has the index, which a backup can leave out."""

    def __init__(
        self, cluster: Cluster, schema: str, folder: Path, beside: "StoredHome | None"
    ) -> None:
        self.schema, self._cluster = schema, cluster
        self._db = cluster.connect(schema)  # It has no transactions, so threads can share it.
        self._chief = beside or self
        super().__init__(folder)
        self._make(beside)

    def create(self) -> None:
        """There is no folder to make."""

    def _make(self, beside: "StoredHome | None") -> None:
        self._cluster.prepare()
        if not self._db.has_table("notes"):
            if beside:
                beside.check_bucket()
            (db := self._db.twin()).make_schema()
            with db.writing(PATIENCE_MS):
                if not db.has_table("notes"):
                    db.define(notes.TABLE)
                    # No other database's store of this name shares it, or sweeps it.
                    folder = f"{self.schema}-{os.urandom(8).hex()}"
                    self._cluster.bucket.put(f"{folder}/{SIGN}", b"provevi")
                    if not beside:
                        self._owner(folder, db).claim()
                    notes.Note(db, "bucket").write(folder.encode(), replace=False)

    def connect(self, part: Part) -> Postgres:
        if part == "index":
            (db := self._cluster.connect(f"{self.schema}_index")).make_schema()
        else:
            db = self._db.twin()
            bucket, check = self._cluster.bucket, self._chief.check_deleting
            db.shelf = BucketShelf(bucket, lambda: self.bucket_folder, db, check)
        return db

    def check_bucket(self) -> None:
        self._cluster.bucket.check(self.bucket_folder)
        self._owner(self.bucket_folder, self._db).check()

    def claim_bucket(self) -> None:
        self._cluster.bucket.check(self.bucket_folder)
        self._owner(self.bucket_folder, self._db).claim()

    def check_deleting(self) -> None:
        """Call it once the rows are gone: a hold that starts later has no use for their objects."""
        with self.keeping_objects():
            self.check_bucket()

    @contextmanager
    def keeping_objects(self) -> Iterator[None]:
        with self._db.turn("objects", HOLD_SECONDS) as turn:
            if turn is None:
                raise Unavailable("A backup holds the bucket's objects. Try again when it ends.")
            yield

    def _owner(self, folder: str, db: Postgres) -> Owner:
        return Owner(self._cluster.bucket, folder, db, self._cluster.url)

    @cached_property
    def bucket_folder(self) -> str:
        return self.note("bucket").read_bytes().decode()

    def note(self, name: str) -> Note:
        if name.endswith(".key"):
            return notes.Key(self._db, name, self._cluster.key)
        return notes.Note(self._db, name)

    def size(self) -> int:
        in_bucket = sum(self._cluster.bucket.sizes(self.bucket_folder).values())
        return self._db.size() + self.connect("index").size() + in_bucket
