"""`python -m tests.postgres.servers COMMAND` runs it with PostgreSQL and S3 on loopback."""

import glob
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg

from provevi.database.postgres import Bucket
from provevi.errors import Unavailable

VARIABLE = "TEST_POSTGRES"  # What tests need to reach them, as JSON.
WEED = Path(__file__).parents[2] / ".cache/seaweedfs/bin/weed"
BUCKET = "blocks"


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


class Server:
    def __init__(self, command, log, stop, **options):
        self._command, self._log, self._stop, self._options = command, log, stop, options

    def start(self):
        with self._log.open("ab") as output:
            streams = {"stdout": output, "stderr": output}
            self.process = subprocess.Popen(self._command, env={}, **streams, **self._options)

    def stop(self):
        self.process.send_signal(self._stop)
        self.process.wait()


@contextmanager
def running(command, log, stop, **options):
    (server := Server(command, log, stop, **options)).start()
    try:
        yield server
    finally:
        server.stop()


def wait_for(attempt, error, log):
    deadline = time.monotonic() + 90
    while True:
        try:
            return attempt()
        except error:
            if time.monotonic() > deadline:
                sys.exit(log.read_text()[-4000:])
            time.sleep(0.1)


@contextmanager
def postgres(folder, *settings, started=lambda server: None):
    """Its collation isn't by bytes, and provevi's role is no superuser, as in most places."""
    programs = Path(shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb")))
    data, (port,), password = folder / "postgres", free_ports(1), secrets.token_hex()
    data.mkdir()
    (given := folder / "password").write_text(password)
    as_user = {"cwd": data, "user": "postgres" if os.getuid() == 0 else None}
    if as_user["user"]:
        folder.chmod(0o711)
        for path in (data, given):
            shutil.chown(path, "postgres")
    given.chmod(0o600)
    making = ["-U", "admin", "-A", "password", "--pwfile", given, "-E", "UTF8", "--no-sync"]
    making += ["--locale=C.UTF-8", "--locale-provider=icu", "--icu-locale=en"]
    subprocess.run([programs, *making, data], check=True, stdout=subprocess.DEVNULL, **as_user)
    command = [programs.with_name("postgres"), "-D", data, "-h", "127.0.0.1", "-p", str(port)]
    command += ["-k", "", "--fsync=off", "--wal_level=minimal", "--max_wal_senders=0", *settings]
    admin, log = f"postgresql://admin:{password}@127.0.0.1:{port}/postgres", folder / "postgres.log"
    with running(command, log, signal.SIGQUIT, **as_user) as server:
        started(server)
        with wait_for(lambda: psycopg.connect(admin), psycopg.OperationalError, log) as db:
            db.execute(f"CREATE ROLE hub LOGIN CREATEDB PASSWORD '{password}'")
        yield {"url": admin.replace("//admin:", "//hub:"), "admin": admin, "data": str(data)}


@contextmanager
def seaweedfs(folder, started=lambda server: None):
    data, log, identities = folder / "seaweedfs", folder / "seaweedfs.log", folder / "s3.json"
    data.mkdir()
    keys = {"access_key": "hub", "secret_key": secrets.token_hex()}
    credentials = [{"accessKey": keys["access_key"], "secretKey": keys["secret_key"]}]
    identities.touch(0o600)
    identities.write_text(
        json.dumps(
            {"identities": [{"name": "hub", "credentials": credentials, "actions": ["Admin"]}]}
        )
    )
    parts = ("master", "volume", "filer", "s3")
    names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [WEED, "server", f"-dir={data}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
    command += ["-s3.ip.bind=127.0.0.1", f"-s3.config={identities}", "-s3.port.iceberg=0"]
    command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=256", "-volume.max=20"]
    command += [f"-{part}.localSocket={data}/{part}.sock" for part in ("filer", "s3")]
    command += [f"-{name}={port}" for name, port in ports.items()]
    s3 = {"name": BUCKET, "endpoint": f"http://127.0.0.1:{ports['s3.port']}", **keys}
    with running(command, log, signal.SIGKILL, cwd=data) as server:
        started(server)
        # The first makes the bucket. The others may wait 15 s for its further volumes.
        for _ in range(3):
            wait_for(lambda: Bucket(**s3).put("ready", b"x" * 9999), Unavailable, log)
        yield {"s3": s3}


def main():
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with (
        tempfile.TemporaryDirectory() as folder,
        postgres(Path(folder)) as database,
        seaweedfs(Path(folder)) as bucket,
    ):
        return subprocess.call(
            sys.argv[1:], env={**os.environ, VARIABLE: json.dumps(database | bucket)}
        )


if __name__ == "__main__":
    sys.exit(main())
