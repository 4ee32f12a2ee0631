"""The hook client's rare paths, kept out of the file that is compiled for every hook.

The agent still waits here, so the package's libraries load only in a detached process.
"""

import fcntl
import posix
import select
import sys
import time

EXIT_SECONDS = 0.5  # The rest of a second is for starting and ending on a busy machine.
STRICT_SECONDS = 20  # Well within the hook's timeout, past which some agents let the action go on.


def spool(home: str, message: bytes, began: float, named: bool, strict: bool) -> bytes:
    """Return the answer of `hooks.take_slowly`, if it comes in time."""
    held = []
    try:  # Readers wait for this lock, so they see the event even if the agent didn't wait.
        held.append(posix.open(home + "/spool.lock", posix.O_CREAT | posix.O_RDWR, 0o600))
        fcntl.flock(held[0], fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:
        pass
    done, working = posix.pipe()
    if posix.fork():
        posix.close(working)
        left = began + (STRICT_SECONDS if strict else EXIT_SECONDS) - time.monotonic()
        if select.select([done], [], [], max(0, left))[0]:
            return posix.read(done, 512) or b"the hook has crashed"
        return b"the store didn't answer in time"
    try:
        posix.setsid()
        for stream in range(3):  # An agent waits for these to close.
            posix.dup2(posix.open("/dev/null", posix.O_RDWR), stream)
        _find_libraries()
        from provevi.capture import hooks

        hooks.take_slowly(home, message, working, held, named)
    finally:
        posix._exit(0)


def default_home() -> str:
    _find_libraries()
    from provevi.home import Home

    return str(Home.find().path)


def _find_libraries() -> None:
    if sys.flags.no_site:
        import site

        site.main()
