"""A member's store behind a small server on loopback, and machines that sync with it."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import msgspec
from msgspec import to_builtins

from provevi.api import verifying
from provevi.api.membership import Membership
from provevi.api.store import Store
from provevi.errors import ProveviError, TooLarge, WrongCall
from provevi.home import Home
from provevi.hub import mirror
from provevi.ledger.blocks import unpack
from provevi.model.presence import Heartbeat
from provevi.model.sync import Choice, Conflict
from provevi.sync import joining

TOKEN = "the-members-token"
STATUSES = {WrongCall: 400, Conflict: 409, TooLarge: 413, ProveviError: 503}


class Hub:
    """`faults` are used up by batches: "drop", "lose" (the answer), or a status with headers."""

    def __init__(self, folder):
        self.home, self.faults, self.beats, self.batches = Home(folder), [], [], []
        self.most_bytes = float("inf")
        Store(self.home).close()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def open(self):
        return Store(self.home)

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
            blocks = store.ledger.db.execute("SELECT data FROM blocks").fetchall()
        parts = [bytes(body) for (data,) in blocks for _, body in unpack(data)]
        parts += [path.read_bytes() for path in self.home.path.rglob("*") if path.is_file()]
        return text.lower().encode() in b"\n".join(parts).lower()

    def answer(self, path, body):
        if path == "/sync/presence":
            self.beats.append(msgspec.json.decode(body, type=Heartbeat))
            return b""
        if path == "/sync/state":
            return self.ask(mirror.state)
        if len(body) > self.most_bytes:
            raise TooLarge("That is too large.")
        self.batches.append(body)
        return self.ask(lambda store: mirror.take(store, body))


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, body = self.server.hub, self.rfile.read(int(self.headers["content-length"] or 0))
        fault = hub.faults.pop(0) if hub.faults and self.path == "/sync/entries" else None
        if self.headers["authorization"] != f"Bearer {TOKEN}":
            fault = 401, {}
        if isinstance(fault, tuple):
            return self._reply(fault[0], b"{}", fault[1])
        try:
            answer = None if fault == "drop" else hub.answer(self.path, body)
        except ProveviError as error:
            status = next(code for kind, code in STATUSES.items() if isinstance(error, kind))
            return self._reply(status, json.dumps({"error": str(error)}).encode(), {})
        return None if fault else self._reply(200, answer, {"Provevi-Member": "member"})

    def do_POST(self):
        self.do_GET()

    def _reply(self, status, body, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def share(store, hub, projects=None, since_ms=0):
    choice = Choice(projects if projects is None else tuple(projects), since_ms)
    joining.join(store.home, Membership(url=hub.url, token=TOKEN, choice=choice))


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
