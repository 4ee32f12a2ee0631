"""Make the sample in a scratch home, and serve it until stdin closes."""

import os
import signal
import socket
import sys
import tempfile
import threading
from pathlib import Path

from provevi.api.setup import managed
from provevi.api.store import Store
from provevi.demo import history
from provevi.home import Home
from provevi.recorder import http
from provevi.web.app import create_app

BANNER = "A made-up sample. `provevi up` records yours."


def serve(user: Path, listener: socket.socket) -> None:
    home = Home(user / "store")
    os.environ.update(HOME=str(user), PROVEVI_HOME=str(home.path), PATH="")
    os.chdir(user)
    managed.ROOT = user  # An administrator's settings are no part of the sample either.
    with Store(home) as store:
        history.record(store, user)
    app = create_app(home, listener.getsockname()[1], lambda: None)
    app.state.banner = BANNER
    threading.Thread(target=http.serve, args=(app, listener), daemon=True).start()
    os.write(sys.stdout.fileno(), os.fsencode(home.path) + b"\n")
    sys.stdin.read()


if __name__ == "__main__":
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit())
    with tempfile.TemporaryDirectory(prefix="provevi-demo-") as scratch:
        serve(Path(scratch).resolve(), socket.socket(fileno=int(sys.argv[1])))
    os._exit(0)  # A thread may still be answering an open page.
