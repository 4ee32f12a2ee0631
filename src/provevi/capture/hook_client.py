"""The program that agents run for each hook: `python -I -S hook_client.py HOME AGENT [PID]`.

It is compiled on every run and imports only C modules, so keep it small.
"""

import _socket
import posix
import sys
import time

PAYLOAD_BYTES = 32 << 20  # The rest of a longer payload is cut.
ANSWER_SECONDS = 0.3
EXIT_SECONDS = 0.5  # The rest of a second is for starting and ending on a busy machine.


def deliver(home: str, agent: str, pid: str = "") -> None:
    """Return once the payload on stdin is on disk, or is in the care of a detached process."""
    payload, size = sys.stdin.buffer.read(PAYLOAD_BYTES), 0
    while rest := sys.stdin.buffer.read(1 << 20):
        size += len(rest)
    began, size = time.monotonic(), size + len(payload)
    head = posix.urandom(16).hex(), time.time_ns() // 1000000, pid, size, len(payload), agent
    message = "\0".join(map(str, (*head, __file__, ""))).encode(errors="replace") + payload
    try:
        posix.chdir(home)  # A socket's path is limited to about 100 bytes.
        connection = _socket.socket(_socket.AF_UNIX)
        connection.settimeout(ANSWER_SECONDS)
        connection.connect("recorder.sock")
        connection.sendall(message)
        connection.settimeout(max(0.01, began + ANSWER_SECONDS - time.monotonic()))
        if connection.recv(1) == b"1":
            return
    except OSError:
        pass
    _spool(home, message, began)


def _spool(home: str, message: bytes, began: float) -> None:
    import fcntl
    import select

    held = []
    try:  # Readers wait for this lock, so they see the event even if the agent didn't wait.
        held.append(posix.open(home + "/spool.lock", posix.O_CREAT | posix.O_RDWR, 0o600))
        fcntl.flock(held[0], fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:
        pass
    done, working = posix.pipe()
    if posix.fork():
        posix.close(working)
        select.select([done], [], [], max(0, began + EXIT_SECONDS - time.monotonic()))
        return
    try:
        posix.setsid()
        for stream in range(3):  # An agent waits for these to close.
            posix.dup2(posix.open("/dev/null", posix.O_RDWR), stream)
        if sys.flags.no_site:
            __import__("site").main()
            sys.path.append(__file__.rsplit("/", 3)[0])
        __import__("provevi.capture.hooks").capture.hooks.take_slowly(
            home, message, [working, *held]
        )
    finally:
        posix._exit(0)


if __name__ == "__main__":
    try:
        deliver(*sys.argv[1:4])
    finally:
        posix._exit(0)
