"""Start the demo in a process of its own, which is told nothing of the user's folders."""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from provevi.capture import address
from provevi.errors import ProveviError
from provevi.home import Home

VARIABLES = ("LANG", "LC_ALL", "TZ", "TMPDIR", "PYTHONPATH")


class Demo(NamedTuple):
    home: Home
    url: str  # Signs in.
    process: subprocess.Popen[bytes]


@contextmanager
def running(port: int | None = None) -> Iterator[Demo]:
    """However this process ends, the other one notices, and deletes its store."""
    with _listen(port or 0) as listener:
        base = address.url(listener.getsockname()[1])
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "provevi.demo", str(listener.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env={name: os.environ[name] for name in VARIABLES if name in os.environ},
            start_new_session=True,
        )
    with process:
        try:
            if not (process.stdout and (told := process.stdout.readline().rstrip(b"\n"))):
                raise ProveviError("The sample couldn't be made.")
            home = Home(Path(os.fsdecode(told)))
            yield Demo(home, f"{base}/?token={home.api_token}", process)
        finally:
            process.communicate()  # Closes its input, and waits.


def _listen(port: int) -> socket.socket:
    try:
        return address.listen(port)
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise ProveviError(f"Can't listen on port {port}: {cause}. Name another.") from error
