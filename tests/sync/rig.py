"""A real hub behind a proxy on loopback that can fail, and machines that sync with it."""

import shutil
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import msgspec
from anyio.from_thread import start_blocking_portal
from msgspec import to_builtins
from starlette.testclient import TestClient

from provevi.api.membership import Membership
from provevi.api.store import Store
from provevi.api.verifying import verifying
from provevi.hub.hub import Hub as RealHub
from provevi.hub.mirror import mirror
from provevi.model.presence import Heartbeat
from provevi.model.sync import Choice
from provevi.sync import joining
from provevi.web.hub.address import Address
from provevi.web.hub.app import create_app
from provevi.web.hub.limiting import Rates
from tests import feed


class Hub:
    """`faults` are used up by batches: "drop", "lose" (the answer), or a status with headers."""

    def __init__(self, folder, cluster=None):
        self.faults, self.beats, self.batches, self.most_bytes = [], [], [], float("inf")
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.hub, self._folder, self._cluster = self, folder, cluster
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self._start()
        self.token = self.real.members.add("member", ()).token
        self.member = self.real.members.named("member")
        self.home = self.ask(lambda store: store.home)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def _start(self):
        self._running = running = ExitStack()
        self.real = running.enter_context(RealHub(self._folder, cluster=self._cluster))
        app = create_app(self.real, Address(self._server.server_port), rates=Rates(1e6, 1e6))
        # Without its lifespan it does no housekeeping, so a test knows what has happened.
        self._client = TestClient(app, base_url=self.url)
        self._client.portal = running.enter_context(start_blocking_portal())

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        self._running.close()

    def restore(self, saved):
        self._running.close()
        shutil.rmtree(self.home.path)
        shutil.copytree(saved, self.home.path)
        self._start()

    def move_to(self, cluster):
        self._running.close()
        self._cluster = cluster
        self._start()

    def open(self):
        return self.real.store(self.member)

    def ask(self, question):
        with self.open() as store:
            return question(store)

    def sessions(self):
        return self.ask(listed)

    def check(self):
        found = self.ask(mirror.verify)
        assert found.ok, (found.problems, found.unchecked)
        return found

    def holds(self, text):
        """Whether it is in any file, or in any block once unpacked."""
        with self.open() as store:
            parts = [feed.every_byte(store)]
        parts += [path.read_bytes() for path in self._folder.rglob("*") if path.is_file()]
        return text.lower().encode() in b"\n".join(parts).lower()

    def answer(self, method, path, headers, body):
        if path == "/sync/presence":
            self.beats.append(msgspec.json.decode(body, type=Heartbeat))
        elif path == "/sync/entries":
            self.batches.append(body)
        return self._client.request(method, path, headers=headers, content=body)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, body = self.server.hub, self.rfile.read(int(self.headers["content-length"] or 0))
        fault = hub.faults.pop(0) if hub.faults and self.path == "/sync/entries" else None
        if len(body) > hub.most_bytes:
            fault = 413, {}
        if isinstance(fault, tuple):
            self._reply(fault[0], b"{}", fault[1])
        elif fault != "drop":
            answer = hub.answer(self.command, self.path, dict(self.headers), body)
            if not fault:
                self._reply(answer.status_code, answer.content, answer.headers)

    def do_POST(self):
        self.do_GET()

    def _reply(self, status, body, headers):
        self.send_response(status)
        for name, value in {**headers, "content-length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def share(store, hub, projects=None, since_ms=0):
    choice = Choice(projects if projects is None else tuple(projects), since_ms)
    joining.join(store.home, Membership(url=hub.url, token=hub.token, choice=choice))


def sync(store, hub, projects=None, since_ms=0):
    share(store, hub, projects, since_ms)
    return joining.sync(store)


def listed(store):
    return sorted(each.id for each in store.sessions().sessions)


def usage(store, by="session"):
    return {row.key: to_builtins(row) | {"label": None} for row in store.usage(by=by).rows}


def is_sound(store):
    found = verifying.verify(store)
    assert found.ok, (found.problems, found.unchecked)
    return True


def snapshot(home, to):
    """Copy a store that nobody is writing to."""
    with Store(home) as store:
        store.ledger.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    return Path(shutil.copytree(home.path, to, ignore=shutil.ignore_patterns("index.db*", "*-shm")))


def roll_back(home, saved):
    """Overwrite a closed store in place, so that it takes itself for the original."""
    for path in home.path.glob("*.db-*"):
        path.unlink()
    shutil.copytree(saved, home.path, dirs_exist_ok=True)
