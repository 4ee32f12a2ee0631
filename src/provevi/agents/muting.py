"""Send what another package prints to stderr. Stdout may be JSON, or an answer to an agent."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TextIO

_is_muted = ContextVar("is_muted", default=False)


class _Stdout:
    """`redirect_stdout` would also take away what other threads print meanwhile."""

    def __init__(self, real: TextIO) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr if _is_muted.get() else self._real, name)


@contextmanager
def muted() -> Iterator[None]:
    if sys.stdout and not isinstance(sys.stdout, _Stdout):
        sys.stdout = _Stdout(sys.stdout)
    before = _is_muted.set(True)
    try:
        yield
    finally:
        _is_muted.reset(before)
