"""What adapters share when they plan a registration."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from provevi.errors import WrongCall
from provevi.model.plans import Review, Wiring

STANDING_BY = (
    "Your administrator has registered provevi's hooks, so yours stand by and each event is "
    "recorded once. Those hooks reach the store that PROVEVI_HOME names, or else the default one."
)


def choose_events(title: str, events: Sequence[str], valid: Sequence[str]) -> tuple[str, ...]:
    if unknown := [event for event in events if event not in valid]:
        raise WrongCall(
            f"provevi can't register {', '.join(unknown)} with {title}. "
            f"Name another agent with --agent, or choose from: {', '.join(sorted(valid))}."
        )
    return tuple(dict.fromkeys(events))


def under(root: Path, path: Path) -> Path:
    return root / path.relative_to("/")


def giving_way(wiring: Wiring, wider: Sequence[Path]) -> str:
    """Return a hook command that only reads its input while one of these files has provevi's.

    That is decided at each event, because an administrator can't edit what users set up earlier.
    """
    if not wider:
        return wiring.hook_command
    not_commented_out = f"^[[:blank:]]*[^#[:blank:]].*{wiring.hook_mark}"
    check = shlex.join(["grep", "-qs", not_commented_out, *map(str, wider)])
    if len(wider) == 1:  # Most machines lack the file, and this starts no process.
        check = f"test -e {shlex.quote(str(wider[0]))} && {check}"
    return f"{check} && exec cat >/dev/null; {wiring.hook_command}"


def combine(*reviews: Review) -> Review:
    """Join reviews of separate parts of one file."""
    states = (each.telemetry for each in reviews if each.telemetry != "unavailable")
    return Review(
        ours=tuple(key for each in reviews for key in each.ours),
        wanted={key: value for each in reviews for key, value in each.wanted.items()},
        leading={key: items for each in reviews for key, items in each.leading.items()},
        overrides={key: value for each in reviews for key, value in each.overrides.items()},
        carried={key: value for each in reviews for key, value in each.carried.items()},
        telemetry=next(states, "unavailable"),
        daemon=next((each.daemon for each in reviews if each.daemon), None),
        notes=tuple(note for each in reviews for note in each.notes),
        obstacles=tuple(obstacle for each in reviews for obstacle in each.obstacles),
    )
