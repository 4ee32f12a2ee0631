"""Other people's witnesses and timestamp authority on loopback, and stores to anchor."""

import os
import shutil
import socket
import subprocess
import threading
from contextlib import closing
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import witness_log

from provevi.api import anchoring
from provevi.api.store import Store
from provevi.api.verifying import verifying
from provevi.home import Home
from provevi.ledger import blocks, checkpoints
from provevi.model.records import Origin, Record
from tests.processes import eventually

EVERY = 600


class Server:
    def __init__(self):
        self.requests = []
        self.authorizations = set()
        self.override = None  # Takes the place of `answer`.
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                outer.requests.append((self.command, body))
                outer.authorizations.add(self.headers["authorization"])
                status, answer = (outer.override or outer.answer)(self.path, body)
                self.send_response(status)
                self.send_header("content-length", len(answer))
                self.end_headers()
                self.wfile.write(answer)

            do_GET = do_POST  # noqa: N815

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class Witness(Server):
    """witness-log decides and signs. Only HTTP, and the memory of its answers, are added here."""

    def __init__(self):
        super().__init__()
        self._service = witness_log.WitnessService.new("witness.example/w", os.urandom(32))
        self.key = self._service.vkey()
        self.shown = {}

    def enrol(self, store):
        log = store.ledger.log()
        self._service.add_log(log.origin, log.verifier_key)

    def answer(self, path, body):
        if path != "/add-checkpoint":
            return (200, self.shown[path]) if path in self.shown else (404, b"")
        status, lines = self._service.handle_add_checkpoint(body.decode())
        if status == 200:
            note = body.partition(b"\n\n")[2]
            origin = sha256(note.partition(b"\n")[0]).hexdigest()
            self.shown[f"/{origin}/checkpoint"] = note + lines.encode()
        return status, lines.encode()


class AicsWitness:
    """A whole witness, with its own server."""

    def __init__(self, program, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        self.url, self._program, self._folder, self._process = (
            f"http://{address}",
            program,
            folder,
            None,
        )
        said = self._run("init", "--name", "witness.example/aics", "--listen", address)
        self.key = next(word for word in said.split() if word.startswith("witness.example/aics+"))

    def enrol(self, store):
        log = store.ledger.log()
        self.close()
        self._run("add-log", "--origin", log.origin, "--vkey", log.verifier_key)
        self._process = subprocess.Popen([self._program, "serve"], cwd=self._folder)
        eventually(self._is_ready)

    def close(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def _is_ready(self):
        try:
            return httpx.get(f"{self.url}/healthz", trust_env=False).is_success
        except httpx.TransportError:
            return False

    def _run(self, *words):
        return subprocess.check_output([self._program, *words], cwd=self._folder, text=True)


class Authority(Server):
    """`openssl ts`, under a root of its own. Every such root has the same name."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.root = folder, folder / "root.pem"
        new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        self.openssl(f"{new} -keyout root.key -out root.pem -subj /CN=test-root")
        self.openssl(
            f"{new} -keyout tsa.key -out tsa.pem -subj /CN=test-tsa -CA root.pem -CAkey root.key "
            "-addext basicConstraints=CA:FALSE -addext extendedKeyUsage=critical,timeStamping"
        )
        (folder / "tsa.cnf").write_text(
            "[tsa]\ndefault_tsa=t\n[t]\nserial=serial\nsigner_cert=tsa.pem\nsigner_key=tsa.key\n"
            "signer_digest=sha256\ndefault_policy=2.999.1\ndigests=sha256\n"
        )

    def openssl(self, words, stdin=None):
        command = ["openssl", *words.split()]
        return subprocess.run(
            command, cwd=self.folder, input=stdin, capture_output=True, check=True
        ).stdout

    def answer(self, path, body):
        return 200, self.openssl("ts -reply -config tsa.cnf -queryfile /dev/stdin", body)


def grow(store, number=1):
    origin = Origin("provevi", "marker", "test", "test", marker="test")
    bodies = [Record(origin, os.urandom(8).hex().encode()).to_body() for _ in range(number)]
    with store.ledger.writing():
        store.ledger.append(b"t" * 16, blocks.seal(bodies))
    checkpoints.sign(store.ledger)


def add(store, other, every=EVERY, name=None):
    if isinstance(other, Authority):
        table = anchoring.authority(store.home, other.url, other.root, every)
    elif hasattr(other, "enrol"):
        other.enrol(store)
        table = anchoring.witness(other.url, other.key, every)
    else:
        table = anchoring.folder(store.home, other, every)
    return anchoring.add(store, name, table)


def step(store, number=1):
    grow(store, number)
    return anchoring.now(store)


def verify(store, **flags):
    return verifying.verify(store, verifying.given(**flags))


def said(result):
    found = [*result.problems, *result.unchecked]
    return "\n".join([*(each.what for each in found), *result.established, *result.not_established])


def copy(store, folder):
    store.ledger.db.wal_checkpoint(mode=3)
    return Home(shutil.copytree(store.home.path, folder))


def roll_back(store, old, *, disguised):
    """Put an old copy in the store's place. A disguised one goes on with the same log."""
    store.close()
    store.home.path.rename(old.path.with_name(f"replaced-{os.urandom(4).hex()}"))
    old.path.rename(store.home.path)
    back = Store(Home(store.home.path))
    if disguised:
        with closing(back.ledger.db.cursor()) as cursor:
            cursor.execute("UPDATE logs SET inode = ?", (back.ledger.inode,))
    return back
