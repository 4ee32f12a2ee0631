"""The store's small JSON files."""

from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from provevi.errors import ProveviError
from provevi.home import Note, write_private

T = TypeVar("T")


class Damaged(ProveviError):
    pass


def load(path: Path | Note, kind: type[T], fix: str = "") -> T | None:
    """Return None if there is no file. The error quotes nothing of one that is damaged."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, RecursionError) as error:
        cause = f"can't be read ({error.strerror})" if isinstance(error, OSError) else "is damaged"
        raise Damaged(f"{path} {cause}. {fix}".strip()) from None


def recall(path: Path | Note, kind: type[T]) -> T | None:
    """For a file that can be done without: a damaged one counts as none."""
    with suppress(Damaged):
        return load(path, kind)
    return None


def keep(path: Path | Note, value: object) -> None:
    write_private(path, msgspec.json.encode(value))
