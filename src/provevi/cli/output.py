"""Answers go to stdout; progress, questions and errors go to stderr."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click
from msgspec import Struct

from provevi.errors import ProveviError
from provevi.model.views import to_json
from provevi.model.wording import mark_invisible

if TYPE_CHECKING:
    from rich.progress import Progress

    from provevi.api.store import Store

PROGRESS_AFTER_SECONDS = 0.2


def safe(text: str) -> str:
    """Return recorded text in a form that a terminal only shows."""
    # A lone carriage return would let the rest of a line overwrite its start.
    return mark_invisible(text).replace("\r\n", "\n").replace("\r", "\ufffd")


def print_json(answer: Struct | dict[str, object]) -> None:
    sys.stdout.buffer.write(to_json(answer) + b"\n")
    sys.stdout.buffer.flush()


def tell(message: str, *, err: bool = False) -> None:
    click.echo(safe(message), err=err)


def warn(*messages: str) -> None:
    for message in messages:
        say(message, fg="yellow")


def say(message: str, **style: object) -> None:
    click.secho(safe(message), err=True, **style)  # type: ignore[arg-type]


def fail(message: str) -> None:
    click.echo(click.style("provevi: ", fg="red", bold=True) + safe(message), err=True)
    if click.get_current_context().meta.get("json"):
        print_json({"error": safe(message)})


def confirm(question: str, yes: bool, default: bool = True) -> bool:
    return yes or (sys.stdin.isatty() and click.confirm(question, default=default, err=True))


def insist(question: str, yes: bool, default: bool = True) -> None:
    if not confirm(question, yes, default):
        hint = "" if sys.stdin.isatty() else " There is no terminal to ask on, so pass --yes."
        raise ProveviError(f"Nothing was changed.{hint}")


@contextmanager
def opened() -> Iterator["Store"]:
    """Open the store, with a progress bar for whatever turns out to take a while."""
    from provevi.api.store import Store

    with progress() as show, Store(progress=show) as store:
        yield store


@contextmanager
def progress() -> Iterator[Callable[[str, int, int], None] | None]:
    try:
        yield _BAR.show if sys.stderr.isatty() else None
    finally:
        pause_progress()


def pause_progress() -> None:
    """Take the bar away before a question. It comes back if work goes on."""
    _BAR.close()


class _Bar:
    def __init__(self) -> None:
        self._from = time.monotonic() + PROGRESS_AFTER_SECONDS
        self._progress: Progress | None = None

    def show(self, stage: str, done: int, goal: int) -> None:
        if time.monotonic() < self._from:
            return
        if not self._progress:
            from rich.console import Console
            from rich.progress import Progress

            console = Console(stderr=True)
            self._progress = Progress(console=console, transient=True, redirect_stdout=False)
            self._progress.add_task(stage)
            self._progress.start()
        task = self._progress.task_ids[0]
        self._progress.update(task, description=stage, completed=done, total=goal or None)

    def close(self) -> None:
        if self._progress:
            self._progress.stop()
        self._from, self._progress = time.monotonic() + PROGRESS_AFTER_SECONDS, None


_BAR = _Bar()
