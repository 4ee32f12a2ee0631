"""Where a hub under load keeps its data, and how a member gets a copy of another's store.

Sending millions of earlier entries would take many times as long as the measurement.
"""

import os
import re
import shutil
import sqlite3
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import psycopg

from benchmarks.meters import folder_mb
from provevi.database.postgres import Bucket
from provevi.errors import Unavailable
from provevi.hub import jobs, opening
from provevi.hub.hub import Hub, folder_of
from tests.postgres import servers

# Commits reach the disk, unlike in tests. The cache is a quarter of a small server's memory.
POSTGRES_SETTINGS = ("--fsync=on", "--shared_buffers=1GB", "--max_wal_size=4GB")
WARMING_PUTS = 30


class Sqlite:
    members = 100

    def __init__(self, folder, variables=()):
        self.folder, self.variables = folder, dict(variables)  # Those are for `hub serve`.

    @classmethod
    @contextmanager
    def started(cls, folder):
        yield cls(folder)

    def copy(self, pairs):
        """Give the second member of each pair a copy of the first's store. The hub is stopped."""
        with Hub(self.folder / "hub", cluster=opening.cluster_from(self.variables)) as hub:
            pairs = [tuple(map(hub.members.named, pair)) for pair in pairs]
            for original in {member.id: member for member, _ in pairs}.values():
                with hub.store(original) as store:
                    jobs.tidy(hub, original, store, is_quiet=True)
            hub.close()
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                list(pool.map(lambda pair: self._copy(hub, *pair), pairs))
        os.sync()

    def sizes_mb(self):
        """Of the data, and of the write-ahead logs."""
        logs_mb = sum(path.stat().st_size for path in self.folder.rglob("*-wal")) / 1e6
        for path in self.folder.rglob("*.db"):
            with closing(sqlite3.connect(path)) as db:
                db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return folder_mb(self.folder), logs_mb

    def _copy(self, hub, original, member):
        shutil.rmtree(folder := folder_of(hub.folder, member), ignore_errors=True)
        shutil.copytree(folder_of(hub.folder, original), folder)


class Postgres(Sqlite):
    members = 50

    def __init__(self, folder, database, s3):
        variables = {
            opening.URL: database["url"],
            opening.BUCKET: f"s3://{s3['name']}",
            opening.KEY: os.urandom(32).hex(),
            opening.ACCESS_KEY: s3["access_key"],
            opening.SECRET_KEY: s3["secret_key"],
            "AWS_ENDPOINT_URL": s3["endpoint"],
        }
        super().__init__(folder, variables)
        self._database = database
        with self._connect("admin") as db:
            db.execute("GRANT CREATE ON DATABASE postgres TO hub")

    @classmethod
    @contextmanager
    def started(cls, folder):
        folder.parent.chmod(0o711)  # PostgreSQL has a user of its own.
        with (
            tempfile.TemporaryDirectory(dir=folder.parent) as name,
            servers.postgres(Path(name), *POSTGRES_SETTINGS) as database,
            servers.seaweedfs(Path(name)) as bucket,
        ):
            s3, log = bucket["s3"], Path(name) / "seaweedfs.log"
            for _ in range(WARMING_PUTS):  # Just after its start, SeaweedFS may leave one hanging.
                put = partial(Bucket(**s3, seconds=2).put, f"{os.urandom(4).hex()}/ready", b"x")
                servers.wait_for(put, Unavailable, log)
            yield cls(folder, database, s3)

    def copy(self, pairs):
        super().copy(pairs)
        with self._connect("admin") as db:  # As autovacuum would have done by now.
            db.execute("VACUUM (ANALYZE, INDEX_CLEANUP OFF)")
            db.execute("CHECKPOINT")

    def sizes_mb(self):
        data = Path(self._database["data"])
        stored_mb = folder_mb(data / "base") + folder_mb(data.with_name("seaweedfs"))
        return stored_mb, folder_mb(data / "pg_wal")

    def _connect(self, role):
        return psycopg.connect(self._database[role], autocommit=True)

    def _copy(self, hub, original, member):
        old, new = (hub.cluster.home(f"member_{m.id}", hub.folder) for m in (original, member))
        folder, bucket = new.bucket_folder, hub.cluster.bucket
        for suffix in ("", "_index"):
            self._copy_schema(old.schema + suffix, new.schema + suffix)
        new.note("bucket").write(folder.encode(), replace=True)
        for name in (old.secret.name, old.signing_key.name):  # Each is wrapped for one store.
            new.note(name).write(old.note(name).read_bytes(), replace=True)
        for key in bucket.sizes(old.bucket_folder):
            bucket.put(key.replace(old.bucket_folder, folder), bucket.get(key))

    def _copy_schema(self, old, new):
        def definitions(section):
            dump = ["pg_dump", "--schema", old, "--section", section, self._database["url"]]
            script = subprocess.check_output(dump, text=True).replace(old, new)
            return re.sub(r"(?m)^\\.*", "", script)  # Those lines are for psql.

        query = """
            SELECT table_name, min(column_name) FILTER (WHERE is_identity = 'YES')
            FROM information_schema.columns WHERE table_schema = %s GROUP BY 1
        """
        with self._connect("url") as db, db.transaction():
            db.execute(f"DROP SCHEMA IF EXISTS {new} CASCADE; {definitions('pre-data')}")
            for table, counted in db.execute(query, (old,)).fetchall():
                db.execute(f"INSERT INTO {new}.{table} SELECT * FROM {old}.{table}")
                if counted:
                    counter = f"pg_get_serial_sequence('{new}.{table}', '{counted}')"
                    last = f"greatest(max({counted}), 1)"
                    db.execute(f"SELECT setval({counter}, {last}) FROM {new}.{table}")
            db.execute(definitions("post-data"))


ENGINES = {"sqlite": Sqlite, "postgres": Postgres}
