"""Run the recorder: one process for each store, with a thread for each way in."""

import gc
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Literal

import provevi
from provevi import config, locks
from provevi.capture import address, daemon, markers
from provevi.errors import ProveviError
from provevi.home import Home
from provevi.recorder import logs
from provevi.recorder.anchoring import Schedule
from provevi.recorder.hook_server import HookServer
from provevi.recorder.keeper import Keeper
from provevi.recorder.logs import log

# Who starts it: a person, a hook or a command that needs one, or the system's service manager.
Starter = Literal["person", "demand", "service"]

FINISH_SECONDS = 3


def serve(home: Home, starter: Starter, port: int | None = None, debug: bool = False) -> None:
    """End the process when told to stop, when replaced, or when the store is deleted."""
    home.create()
    if starter == "demand" and home.stopped.exists():
        return
    other = daemon.find(home)
    if other and (starter == "service" or daemon.is_older(other.version, provevi.__version__)):
        daemon.stop(home)
    with locks.holding(home.lock("recorder"), 0.5) as lock:
        if lock is None:
            if starter == "demand":
                return
            raise ProveviError("A recorder is running for this store. `provevi stop` ends it.")
        alive_ms = daemon.last_alive_ms(home)
        daemon.announce(lock, daemon.Process(os.getpid(), provevi.__version__))
        if starter != "demand":
            home.stopped.unlink(missing_ok=True)
        with suppress(config.ConfigError):
            debug = debug or config.load(home.config).recorder.debug
        logs.configure(home, debug=debug, to_stderr=starter != "demand")
        _run(home, lock, port, alive_ms)
        # The port closes with the lock, and no thread has to survive the interpreter's end.
        os._exit(0)


def _run(home: Home, lock: int, named_port: int | None, alive_ms: int | None) -> None:
    sys.setswitchinterval(0.0005)  # A hook needs the interpreter a dozen times, each briefly.
    gc.set_threshold(50_000)  # A batch makes few cycles, and a collection stops hooks.
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    keeper, anchoring = Keeper(home, stop), Schedule(home)
    listener = _listen(home, named_port)
    _spawn(HookServer(home, address.listen_for_hooks(home), keeper.wake).run)
    worker = _spawn(keeper.run)
    process = daemon.Process(os.getpid(), provevi.__version__, ready=True)
    if not listener:
        daemon.announce(lock, process)
        log.warning("Another program has port %s, so telemetry is lost", address.kept_port(home))
    while not stop.is_set() and os.fstat(lock).st_nlink and not keeper.ledger.is_deleted():
        if not process.port and (listener := listener or _listen(home, None)):
            process.port = listener.getsockname()[1]
            markers.write_started(home, alive_ms)
            daemon.announce(lock, process)
            _spawn(partial(_serve_http, home, listener, keeper))
            log.info("provevi %s is recording, at %s", process.version, address.url(process.port))
        keeper.follower.watcher.look()
        keeper.look_for_other_writers()
        keeper.dispatcher.look()
        anchoring.look()
        with suppress(OSError):
            os.utime(lock)
        stop.wait(1)
    stop.set()
    keeper.wake()
    keeper.follower.watcher.close()
    keeper.dispatcher.close()
    anchoring.close()
    worker.join(FINISH_SECONDS)
    if not keeper.ledger.is_deleted():  # Otherwise the folder may be another store's by now.
        home.socket.unlink(missing_ok=True)
    log.info("Stopped")


def _listen(home: Home, named_port: int | None) -> socket.socket | None:
    """Without its port the recorder still takes hooks and files, and tries again."""
    port = named_port or address.kept_port(home) or address.free_port()
    try:
        listener = address.listen(port)
    except OSError as error:
        if named_port:
            raise ProveviError(
                f"Can't listen on port {port}: {os.strerror(error.errno or 0)}."
            ) from error
        return None
    if port != address.kept_port(home):
        address.keep(home, port)
    return listener


def _serve_http(home: Home, listener: socket.socket, keeper: Keeper) -> None:
    from provevi.recorder import http
    from provevi.web.app import create_app

    port = listener.getsockname()[1]
    http.serve(create_app(home, port, keeper.wake, keeper.bell, keeper.memory), listener)


def _spawn(work: Callable[[], None]) -> threading.Thread:
    def run() -> None:
        try:
            work()
        except BaseException:
            # Half a recorder would hide the fault. The next hook starts a whole one.
            log.exception("The recorder has failed")
            os._exit(1)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread
