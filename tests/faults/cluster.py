"""A PostgreSQL and an S3 server that a test may stop, and a balancer for replicas, on loopback."""

import http.client
import random
import tempfile
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import psutil
import psycopg

from tests.faults.hub_process import family
from tests.postgres import servers

KEY = "5a" * 32


def variables(url, s3, prefix="replicas"):
    return {
        "PROVEVI_HUB_DATABASE_URL": url,
        "PROVEVI_HUB_BUCKET": f"s3://{s3['name']}/{prefix}",
        "PROVEVI_HUB_KEY": KEY,
        "AWS_ACCESS_KEY_ID": s3["access_key"],
        "AWS_SECRET_ACCESS_KEY": s3["secret_key"],
        "AWS_ENDPOINT_URL_S3": s3["endpoint"],
    }


@contextmanager
def own_servers():
    """Not in pytest's folder, which PostgreSQL's user can't enter."""
    with ExitStack() as held:
        folder, started = Path(held.enter_context(tempfile.TemporaryDirectory())), []
        url = held.enter_context(servers.postgres(folder, started=started.append))["url"]
        with psycopg.connect(url, autocommit=True) as db:
            db.execute("CREATE DATABASE replicas")
        url = url.removesuffix("postgres") + "replicas"
        s3 = held.enter_context(servers.seaweedfs(folder, started.append))["s3"]
        yield SimpleNamespace(database=started[0], bucket=started[1], variables=variables(url, s3))


@contextmanager
def paused(server):
    """Its kernel still takes connections and bytes, and nothing answers."""
    psutil.Process(server.process.pid).suspend()  # First, so that it starts no more children.
    processes = family(server.process)
    try:
        for each in processes:
            with suppress(psutil.NoSuchProcess):
                each.suspend()
        yield
    finally:
        for each in processes:
            with suppress(psutil.NoSuchProcess):
                each.resume()


class _Forwarding(BaseHTTPRequestHandler):
    def forward(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        port = random.choice(self.server.ports)
        headers = {name: value for name, value in self.headers.items() if name.lower() != "host"}
        replica = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        with suppress(OSError, http.client.HTTPException):  # The client finds the line closed.
            replica.request(self.command, self.path, body, headers)
            data = (answer := replica.getresponse()).read()
            self.server.answers[port, self.path, answer.status] += 1
            self.send_response_only(answer.status)
            for header in [*answer.getheaders(), ("Connection", "close")]:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(data)
        replica.close()

    do_GET = do_POST = forward  # noqa: N815


@contextmanager
def balancing(ports):
    """Each request goes to any replica, dead or alive."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Forwarding) as balancer:
        balancer.ports, balancer.answers = ports, Counter()
        balancer.url = f"http://127.0.0.1:{balancer.server_port}"
        threading.Thread(target=balancer.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield balancer
        finally:
            balancer.shutdown()
