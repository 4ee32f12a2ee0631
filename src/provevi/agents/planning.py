"""What adapters share when they plan a registration."""

import hashlib
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from provevi.errors import WrongCall
from provevi.model.plans import Review, Scope, Wiring

STANDING_BY = (
    "Your administrator has registered provevi's hooks, so yours stand by and each event is "
    "recorded once. Those hooks reach the store that PROVEVI_HOME names, or else the default one."
)
COMMITTED = (
    "Telemetry is off, because it needs a token and git would commit this file. "
    "To record it, have git ignore the file and run `provevi setup` again."
)
# No other event may block: a refused `Stop` has the agent go on, at a model call for each try.
GUARDED_EVENTS = ("UserPromptSubmit", "PreToolUse")
STRICT_TIMEOUT_SECONDS = 30
# A header with a digest of the endpoint, and the switches that `setup` wrote. So these are told
# from the user's without the store, and telemetry that the user points elsewhere becomes theirs.
SIGNATURE = "x-provevi-setup"


def choose_events(title: str, events: Sequence[str], valid: Sequence[str]) -> tuple[str, ...]:
    if unknown := [event for event in events if event not in valid]:
        raise WrongCall(
            f"provevi can't register {', '.join(unknown)} with {title}. "
            f"Name another agent with --agent, or choose from: {', '.join(sorted(valid))}."
        )
    return tuple(dict.fromkeys(events))


def endpoint_digest(endpoint: object) -> str:
    return hashlib.sha256(repr(endpoint).encode()).hexdigest()[:8]


def under(root: Path, path: Path) -> Path:
    return root / path.relative_to("/")


def naming(wiring: Wiring, event: str) -> Wiring:
    """For payloads that don't name their event: its hook gives readers this as `origin.name`."""
    up_to_agent, pid, rest = wiring.hook_command.rpartition(" $PPID")
    named = f"{up_to_agent}:{shlex.quote(event)}{pid}{rest}" if pid else rest
    return replace(wiring, hook_command=named)


def answering(answer: str, command: str) -> str:
    """The shell prints the answer, so the agent has it even when provevi is gone."""
    return f"printf '%s\\n' {shlex.quote(answer)}; {command}" if answer else command


def giving_way(wiring: Wiring, wider: Sequence[Path]) -> str:
    """Return a hook command that only reads its input while one of these files has provevi's.

    That is decided at each event, because an administrator can't edit what users set up earlier.
    """
    if not wider:
        return wiring.hook_command
    not_commented_out = f"^[[:blank:]]*[^#/[:blank:]].*{wiring.hook_mark}"
    check = shlex.join(["grep", "-qs", not_commented_out, *map(str, wider)])
    if len(wider) == 1:  # Most machines lack the file, and this starts no process.
        check = f"test -e {shlex.quote(str(wider[0]))} && {check}"
    return f"{check} && exec cat >/dev/null; {wiring.hook_command}"


def strict_handlers(wiring: Wiring, scope: Scope | None) -> dict[str, dict[str, Any]]:
    """Return the handlers that strict mode changes, for a scope or else for one run.

    They pass only on the client's word, since a program that is empty or old also exits with 0.
    They give way to no other registration, which may not be strict or may not run. Status 2 with
    a reason blocks, and `onFailure` covers a shell that is killed, hangs or doesn't start.
    """
    if not wiring.strict_command:
        return {}
    way_back = "start the run without --strict"
    if scope:
        way_back = (
            f"{'have an administrator ' * (scope == 'managed')}run "
            f"`provevi setup --no-strict --scope {scope}`. If that fails, `provevi uninstall` "
            "removes these hooks, as does deleting them from the settings file"
        )
    refusal = (
        "Blocked by the strict mode of provevi, as this could not be recorded. To go on, the user "
        f"can mend what `provevi doctor` finds, in a terminal of their own, or {way_back}."
    )
    command = f"""test "$({wiring.strict_command})" = 1 && exit 0; echo '{refusal}' >&2; exit 2"""
    handler = {"type": "command", "command": command, "timeout": STRICT_TIMEOUT_SECONDS}
    return dict.fromkeys(GUARDED_EVENTS, handler | {"onFailure": "block"})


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
