"""Instruments for use in the sandbox, where every other process is the subject's."""

import ctypes
import math
import os
import subprocess
import threading
import time
from contextlib import suppress

import psutil

SAMPLE_SECONDS = 0.02


def shell(command, stdin=b""):
    done = subprocess.run(["sh", "-c", command], input=stdin, capture_output=True)
    if done.returncode:
        raise RuntimeError(f"{command}: exit {done.returncode}: {done.stderr.decode()[-500:]}")
    return done.stdout.decode()


def timed(function, *arguments):
    """Return the milliseconds that a call takes."""
    start = time.perf_counter()
    function(*arguments)
    return 1000 * (time.perf_counter() - start)


def percentile(values, rank):
    return sorted(values)[math.ceil(len(values) * rank / 100) - 1]


def median_ms(runs, function, *arguments):
    return percentile([timed(function, *arguments) for _ in range(runs)], 50)


def cpu_seconds():
    """A process that has ended counts with the one that reaped it."""
    total = 0
    for process in psutil.process_iter():
        with suppress(psutil.NoSuchProcess, OSError):
            times = process.cpu_times()
            total += times.children_user + times.children_system
            if process.pid != os.getpid():
                total += time.clock_gettime(_cpu_clock(process.pid))
    return total


def _cpu_clock(pid):
    """psutil's times come in steps of 10 ms, which is all that an idle server takes."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return clock.value


def resident_mb():
    total = 0
    for process in psutil.process_iter():
        with suppress(psutil.NoSuchProcess):
            if process.pid not in (1, os.getpid()):
                total += process.memory_info().rss
    return total / 1e6


def folder_mb(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def cost(command):
    return cost_of(shell, command)


def cost_of(function, *arguments):
    samples, done = [0], threading.Event()

    def sample():
        while not done.wait(SAMPLE_SECONDS):
            samples.append(resident_mb())

    threading.Thread(target=sample, daemon=True).start()
    cpu, wall_ms = cpu_seconds(), timed(function, *arguments)
    done.set()
    return {"wall_s": wall_ms / 1000, "cpu_s": cpu_seconds() - cpu, "peak_mb": max(samples)}
