"""One machine for the fault run: a store, its recorder, a backend, and commands forked warm."""

import ctypes
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from itertools import count

from provevi.capture import daemon
from provevi.home import Home
from tests.faults import victim
from tests.processes import eventually
from tests.sink import Sink

PATIENCE_SECONDS = 120


class Nursery:
    def __init__(self, folder):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        own = {"HOME": str(folder), "PROVEVI_HOME": str(folder / "unused")}
        self._server = subprocess.Popen([sys.executable, "-P", victim.__file__], env=own, **pipes)
        self._turn = threading.Lock()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._server.communicate()

    def ask(self, order):
        with self._turn:
            print(json.dumps(order), file=self._server.stdin, flush=True)
            return int(self._server.stdout.readline())


class Process:
    """It leads a group, whose id is its own until `end` has been called."""

    def __init__(self, nursery, order, page):
        self._nursery, self._streams, self.page = nursery, order["streams"], page
        self.words, self.pid, self.status = order["words"], nursery.ask(order), None
        self._handle = os.pidfd_open(self.pid)

    def has_ended(self, seconds=0):
        return self.status is not None or bool(select.select([self._handle], [], [], seconds)[0])

    def wait(self, with_workers=True):
        assert self.has_ended(PATIENCE_SECONDS), f"{self.words} hangs: {self.errors}"
        return self.end(with_workers)

    def end(self, with_workers=True):
        """Workers that are spared have to end by themselves."""
        if self.status is None:
            with suppress(ProcessLookupError):
                (os.killpg if with_workers else os.kill)(self.pid, signal.SIGKILL)
            self.status = self._nursery.ask(self.pid)
            os.close(self._handle)
        return self

    @property
    def output(self):
        return self._read(1)

    @property
    def errors(self):
        return self._read(2)

    def _read(self, stream):
        with open(self._streams[stream], errors="replace") as file:
            return file.read()


class Rig:
    def __init__(self, nursery, folder, store=None, plant=None):
        """`plant` names a function that puts a fault into each of the product's processes."""
        self.folder, self.home = folder, Home(store or folder / "store")
        self.recorder, self.sink = None, Sink()
        self._nursery, self._plant, self._numbers = nursery, plant, count()
        (folder / "processes").mkdir(parents=True)
        self.ahead = victim.shared(ctypes.c_int64, folder / "clock")  # In seconds.
        self.environment = {"HOME": str(folder), "PROVEVI_HOME": str(self.home.path), "TZ": "UTC"}
        self.environment["PATH"] = os.defpath
        # The port is held for good, so that no request can reach another program after a kill.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("127.0.0.1", 0))
        self.port = self._reservation.getsockname()[1]
        self.home.create()
        self.home.config.write_text(f"[recorder]\nport = {self.port}\n")
        self.home.stopped.touch()
        self.run("destination", "add", self.sink.url, "--name", "sink", "--history")
        self.token = self.home.otlp_token

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.home.stopped.touch()
        if self.recorder:
            self.recorder.end()
        daemon.stop(self.home)
        self.sink.down()
        self._reservation.close()

    def now(self):
        return time.time() + self.ahead.value

    def start(self, *words, kind=None, fuse=0, settings=(), stdin=b""):
        """The first word is a module or a function. With a `kind`, it has a fuse."""
        base = self.folder / "processes" / str(next(self._numbers))
        base.write_bytes(stdin)
        page = kind and victim.shared(victim.Page, f"{base}.page")
        if page:
            page.fuse = fuse
        streams = [str(base), f"{base}.out", f"{base}.err"]
        for name in streams:
            open(name, "a").close()
        order = {"words": list(map(str, words)), "kind": kind, "is_worker": False}
        order |= {"page": f"{base}.page", "clock": str(self.folder / "clock"), "streams": streams}
        order |= {"settings": dict(settings), "plant": self._plant, "environment": self.environment}
        return Process(self._nursery, order, page)

    def attempt(self, *words):
        ended = self.start("provevi", *words).wait()
        assert ended.status >= 0 and "Traceback" not in ended.errors, (words, ended.errors)
        return ended

    def run(self, *words):
        ended = self.attempt(*words)
        assert ended.status == 0, (words, ended.output, ended.errors)
        return ended.output

    def json(self, *words):
        return json.loads(self.run(*words, "--json"))

    def start_recorder(self, settings=()):
        while not self.try_recorder(settings):
            assert "A recorder is running" in self.recorder.errors, self.recorder.errors

    def try_recorder(self, settings=()):
        """Hooks start none, as it would have neither the fuse nor the clock."""
        if not self.recorder or self.recorder.has_ended():
            if self.recorder:
                self.recorder.end()
            daemon.stop(self.home)
            self.recorder = self.start("provevi", "serve", kind="recorder", settings=settings)
            eventually(lambda: self.recorder.has_ended() or self._is_ready())
            self.home.stopped.touch()
        return not self.recorder.has_ended()

    def _is_ready(self):
        found = daemon.find(self.home)
        return found and found.pid == self.recorder.pid and found.ready
