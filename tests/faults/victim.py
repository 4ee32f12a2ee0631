"""The product's side of the fault run: its real commands, with a fuse and a clock that can be set.

With no argument this is a server that has loaded the product, and forks each process that it is
asked for. A fuse burns only while its process is inside one of its `WORK` functions. It is a timer
of the kernel's that sends SIGKILL, so the kill can fall on any instruction, however busy the
machine is.
"""

import ctypes
import gc
import json
import mmap
import os
import pkgutil
import runpy
import signal
import subprocess
import sys
import threading
import time
import traceback
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path

import psutil

WORK = {
    "recorder": (
        "recorder.hook_server:HookServer._record",
        "api.receiving:receive",
        "capture.intake:_append",
        "capture.files:FileRecorder.commit",
        "index.index:Index.add_batch",
        "ledger.checkpoints:sign",
    ),
    "importer": (
        "capture.files:FileRecorder.record",
        "capture.files:FileRecorder.commit",
        "ledger.checkpoints:sign",
    ),
    "worker": ("index.index:Index.step",),
    "exporter": ("api.carrier:Carrier._carry", "export.outbox:Outbox._post"),
    "packer": ("ledger.packing:_merge",),
    "eraser": (
        "api.erasing.secret:SecretErasure._shut_out",
        "api.erasing.secret:SecretErasure._destroy",
        "api.erasing.sessions:SessionErasure._shut_out",
        "api.erasing.sessions:SessionErasure._destroy",
        "api.erasing.sessions:Pruning._destroy",
        "api.erasing.plan:_scrub",
    ),
}
# So that a small history has as many commits as a large one, and gets a worker if it is to.
SMALL_COMMITS = {"capture.files:COMMIT_BYTES": 20_000}
WITH_WORKER = {"api.importing:SECOND_CORE_BYTES": 0}
WITHOUT_COURIER = {"home:Home.may_have_destinations": False}


class Page(ctypes.Structure):
    """Shared with the driver, which reads in it what a process was doing when it died."""

    _fields_ = (
        ("fuse", ctypes.c_double),  # Seconds of work until the kill. With 0, none is coming.
        ("worked", ctypes.c_double),
        ("working", ctypes.c_int),
        ("writing", ctypes.c_int),  # Open transactions.
    )


def shared(kind, path):
    with open(path, "a+b") as file:
        file.truncate(ctypes.sizeof(kind))
        return kind.from_buffer(mmap.mmap(file.fileno(), 0))


class Fuse:
    def __init__(self, page):
        self._page, self._lock, self._since = page, threading.Lock(), 0
        self._rt, self._timer = ctypes.CDLL("librt.so.1"), ctypes.c_void_p()
        event = (ctypes.c_int * 16)(0, 0, signal.SIGKILL)  # A `struct sigevent`.
        assert not self._rt.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(self._timer))

    @contextmanager
    def burning(self):
        page = self._page
        with self._lock:
            page.working += 1
            if page.working == 1:
                self._since, self._is_lit = time.monotonic(), page.fuse > 0
                self._set(page.fuse)
        try:
            yield
        finally:
            with self._lock:
                if page.working == 1:
                    self._set(0)
                    page.worked += (spent := time.monotonic() - self._since)
                    if self._is_lit:
                        page.fuse = max(page.fuse - spent, 1e-6)
                page.working -= 1

    def around_transactions(self, writing):
        @contextmanager
        def counted(*arguments):
            step = 0
            try:
                with writing(*arguments):
                    self._count(step := 1)
                    yield
            finally:
                self._count(-step)

        return counted

    def _count(self, step):
        with self._lock:
            self._page.writing += step

    def _set(self, seconds):
        when = (ctypes.c_long * 4)(0, 0, *divmod(round(seconds * 1e9), 10**9))
        assert not self._rt.timer_settime(self._timer, 0, when, None)


def change(name, how):
    module, _, path = name.partition(":")
    holder, _, member = path.rpartition(".")
    owner = pkgutil.resolve_name(f"provevi.{module}:{holder}")
    setattr(owner, member, how(getattr(owner, member)))


def prepare(order):
    if order["kind"] and (order["kind"] == "worker") == order["is_worker"]:
        fuse = Fuse(shared(Page, order["page"]))
        change("database.sqlite:Sqlite.writing", fuse.around_transactions)
        for name in WORK[order["kind"]]:
            change(name, fuse.burning())
    for name, value in order["settings"].items():
        change(name, lambda old, value=value: (lambda *_: value) if callable(old) else value)
    if order["plant"]:
        pkgutil.resolve_name(order["plant"])()

    ahead, real_ns = shared(ctypes.c_int64, order["clock"]), time.time_ns
    time.time_ns = lambda: real_ns() + ahead.value * 10**9
    time.time = lambda: time.time_ns() / 1e9
    booted = psutil.boot_time()  # It moves with the clock, and so does each process's start.
    psutil._psplatform.boot_time = lambda: booted + ahead.value

    @wraps(start := subprocess.Popen.__init__)
    def start_prepared(self, command, *arguments, **options):
        if command[0] == sys.executable and "-m" in command:
            own = order | {"words": command[command.index("-m") + 1 :], "is_worker": True}
            command = [sys.executable, "-P", __file__, json.dumps(own)]
        start(self, command, *arguments, **options)

    subprocess.Popen.__init__ = start_prepared


def perform(order):
    sys.path.append(str(Path(__file__).parents[2]))
    prepare(order)
    target, *_ = sys.argv = order["words"]
    if ":" in target:
        pkgutil.resolve_name(target)()
    else:
        sys.modules.pop(target, None) if target != "provevi" else None
        runpy.run_module(target, run_name="__main__")


def pack():
    """What the recorder does every half minute."""
    from provevi.api.store import Store
    from provevi.ledger import packing

    packing.pack(Store().ledger)


def deliver():
    """Be the courier, and wake it as the recorder would."""

    def wake():
        while os.write(bell, b"."):
            time.sleep(0.05)

    heard, bell = os.pipe()
    os.dup2(heard, 0)
    threading.Thread(target=wake, daemon=True).start()
    os.nice = lambda _: None
    sys.argv[1:] = [os.environ["PROVEVI_HOME"]]
    del sys.modules["provevi.recorder.courier"]
    runpy.run_module("provevi.recorder.courier", run_name="__main__")


def _be_forked(order):
    status = 1
    try:
        os.setsid()
        os.environ.clear()
        os.environ.update(order["environment"])
        for number, mode in enumerate(("rb", "ab", "ab")):
            with open(order["streams"][number], mode) as stream:
                os.dup2(stream.fileno(), number)
        sys.stdin = open(0, closefd=False)  # noqa: SIM115
        perform(order)
        status = 0
    except SystemExit as ending:
        status = ending.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(status)


def _serve():
    """A line is an order, answered with a pid, or a pid, answered with its exit status."""
    import provevi

    for module in pkgutil.walk_packages(provevi.__path__, "provevi."):
        if not {"__main__", "hub", "postgres", "testing", "demo"} & set(module.name.split(".")):
            with suppress(ImportError):  # It needs an extra.
                __import__(module.name)
    gc.freeze()
    children = set()
    for order in map(json.loads, sys.stdin):
        if isinstance(order, int):
            children.remove(order)
            answer = os.waitstatus_to_exitcode(os.waitpid(order, 0)[1])
        else:
            children.add(answer := os.fork() or _be_forked(order))
        print(answer, flush=True)
    for pid in children:  # The driver has gone.
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)


if __name__ == "__main__":
    perform(json.loads(sys.argv[1])) if sys.argv[1:] else _serve()
