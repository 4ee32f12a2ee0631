"""The mark that keeps either end of a move from being used. Two live copies would fork the logs."""

import msgspec

from provevi.errors import ProveviError
from provevi.home import Home, write_private

NAME = "moved.json"


class Mark(msgspec.Struct):
    hub: int  # The id of its first member.
    move: str  # Random. It ties the folder to one cluster.


def read(home: Home) -> Mark | None:
    try:
        return msgspec.json.decode(home.note(NAME).read_bytes(), type=Mark)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError as error:
        raise ProveviError(f"{home.note(NAME)} is damaged: {error}.") from error


def put(home: Home, mark: Mark) -> None:
    write_private(home.note(NAME), msgspec.json.encode(mark))


def remove(home: Home) -> None:
    home.note(NAME).unlink()


def check_absent(home: Home) -> None:
    if not home.note(NAME).exists():
        return
    if not home.is_local:
        raise ProveviError(
            "A move into this database isn't finished. Run `provevi hub move` again, "
            "on the old hub's machine."
        )
    raise ProveviError(
        f"The hub in {home.path} was moved to PostgreSQL, and using both would fork its logs. "
        "Name the cluster in the environment, or finish with `provevi hub move`. "
        f"Only if the cluster has never served, delete {NAME} there to go back."
    )
