"""Commands and options that say where spans go."""

import os
import sys
from collections.abc import Iterable
from functools import wraps
from typing import Any

import click

from provevi.cli.options import Command
from provevi.errors import WrongCall

SENDING = (
    click.option(
        "--content",
        type=click.Choice(["omit", "mask", "redact", "raw"]),
        help="How much of prompts and outputs may leave. By default, none.",
    ),
    click.option(
        "--protocol", type=click.Choice(["protobuf", "json"]), help="By default, protobuf."
    ),
    click.option("--logs/--no-logs", default=None, help="Also send content as log records."),
    click.option(
        "--header",
        metavar="NAME[=VALUE]",
        multiple=True,
        help="Send a header. Without a value, it is asked for and not echoed.",
    ),
    click.option(
        "--header-from",
        metavar="NAME=VARIABLE",
        multiple=True,
        help="Send a header whose value is in the environment.",
    ),
    click.option("--service-name", metavar="NAME", help="By default, the agent's."),
    click.option("--resource", metavar="KEY=VALUE", multiple=True, help="A resource attribute."),
    click.option("--insecure", is_flag=True, help="Allow credentials over plain HTTP."),
)


def sending(command: Command) -> Command:
    """Add the options for a destination, and pass them on as one argument, `sending: Options`."""

    @wraps(command)
    def collect(**values: Any) -> Any:
        from provevi.export.destinations import Options
        from provevi.recorder.run.environment import leave_run

        leave_run(os.environ)  # An enclosing run's receiver is no destination.
        options = Options(
            headers=_headers(values.pop("header"), values.pop("header_from")),
            resource=_pairs(values.pop("resource"), "--resource takes KEY=VALUE."),
            **{
                name: values.pop(name)
                for name in ("content", "protocol", "logs", "service_name", "insecure")
            },
        )
        return command(sending=options, **values)

    for option in reversed(SENDING):
        option(collect)
    return collect


def _pairs(words: Iterable[str], complaint: str) -> dict[str, str]:
    parts = [word.partition("=") for word in words]
    if not all(name.strip() and sign for name, sign, _ in parts):
        raise WrongCall(complaint)
    return {name.strip(): value for name, _, value in parts}


def _headers(given: Iterable[str], from_variables: Iterable[str]) -> dict[str, str]:
    headers = {}
    for word in given:
        at = min((at for sign in "=:" if (at := word.find(sign)) >= 0), default=None)
        if at is None and not (sys.stdin.isatty() and word.split() == [word]):
            raise WrongCall("--header takes NAME=VALUE, or a NAME alone on a terminal.")
        headers[word[:at].strip()] = _ask(word) if at is None else word[at + 1 :]
    for name, variable in _pairs(from_variables, "--header-from takes NAME=VARIABLE.").items():
        if not os.environ.get(variable):  # Its name isn't repeated: a shell may have expanded it.
            raise WrongCall(f"The variable that --header-from names for {name} isn't set.")
        headers[name] = os.environ[variable]
    return headers


def _ask(what: str) -> str:
    return str(click.prompt(what, hide_input=True, err=True))
