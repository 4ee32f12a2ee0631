"""The recorder's log: rotated, private, and free of anything that was recorded."""

import io
import logging
import logging.handlers
import traceback
from typing import Any

from provevi.database import DatabaseError
from provevi.errors import ProveviError
from provevi.home import Home, open_private
from provevi.limits import MIB

log = logging.getLogger("provevi")


class _File(logging.handlers.RotatingFileHandler):
    def _open(self) -> io.TextIOWrapper:
        return open(self.baseFilename, "a", errors="replace", opener=open_private)


class _Formatter(logging.Formatter):
    def formatException(self, info: Any) -> str:  # noqa: N802
        """Give the place of an error, but its message only where that can't quote a record."""
        kind, error, trace = info
        if isinstance(error, ProveviError | OSError | DatabaseError):
            return f"  {kind.__name__}: {error}"
        return "".join(traceback.format_tb(trace)) + f"  {kind.__name__}"


def configure(home: Home, *, debug: bool, to_stderr: bool) -> None:
    handlers: list[logging.Handler] = [_File(home.log, maxBytes=MIB, backupCount=1)]
    if to_stderr:
        handlers.append(logging.StreamHandler())
    for handler in handlers:
        handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=handlers)
    logging.raiseExceptions = False  # A full disk must not break the code that reports it.
    log.setLevel(logging.DEBUG if debug else logging.INFO)
