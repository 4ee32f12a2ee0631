"""Commands and options that say where spans go."""

import os
import sys
from collections.abc import Iterable
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from provevi.cli import options, output
from provevi.cli.options import Command
from provevi.errors import WrongCall
from provevi.home import Home
from provevi.model import wording

if TYPE_CHECKING:
    from provevi.api.destinations import Added, View
    from provevi.export.destinations import Options
    from provevi.model.delivery import Progress

CONTENT = {
    "omit": "no texts or paths, only lengths and keyed hashes",
    "mask": "the structure, with a placeholder for each text",
    "redact": "prompts, answers, tool inputs and outputs, and paths, less the secrets found",
    "raw": "prompts, answers, tool inputs and outputs, and paths, as they are stored",
}
SENDING = (
    click.option(
        "--content",
        type=click.Choice(list(CONTENT)),
        help="How much of prompts and outputs goes. By default spans get none, and documents all.",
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
        from provevi.export.choices import Options
        from provevi.recorder.run.environment import leave_run

        leave_run(os.environ)  # An enclosing run's receiver is no destination.
        chosen = Options(
            headers=_headers(values.pop("header"), values.pop("header_from")),
            resource=_pairs(values.pop("resource"), "--resource takes KEY=VALUE."),
            **{
                name: values.pop(name)
                for name in ("content", "protocol", "logs", "service_name", "insecure")
            },
        )
        return command(sending=chosen, **values)

    for option in reversed(SENDING):
        option(collect)
    return collect


@click.group()
def destination() -> None:
    """Send spans to OpenTelemetry backends as turns end."""


@destination.command()
@click.argument("target", metavar="[PRESET|URL]", required=False)
@click.option("--name", metavar="NAME", help="By default, the preset's or the host's.")
@click.option("--url", metavar="URL", help="A preset's base address, for another region or host.")
@click.option("--project", metavar="NAME", help="The backend's project. For Weave, TEAM/PROJECT.")
@click.option("--history", is_flag=True, help="Also send all that is already recorded.")
@sending
@click.option("--logs-url", metavar="URL", help="Send logs, to an address of their own.")
@click.option("--exact-url", is_flag=True, help="Don't add /v1/traces to the address.")
@click.option("--certificate", type=click.Path(exists=True), help="The authorities to trust.")
@click.option("--replace", is_flag=True, help="Replace the one of this name, as for a new key.")
@click.option("--check/--no-check", default=True, help="Try it with an empty request.")
@options.as_json
def add(sending: "Options", check: bool, as_json: bool, **addition: Any) -> None:
    """Add a backend, by a preset or by its OTLP/HTTP address.

    The presets are phoenix, langfuse, jaeger, honeycomb and weave. Each takes its address and key
    from its product's own variables, and asks for a key that isn't there. With no argument,
    OTEL_EXPORTER_OTLP_* says where to send.
    """
    from provevi.api import destinations
    from provevi.export.destinations import unset

    wanted, ask = destinations.Addition(**addition), _ask if sys.stdin.isatty() else unset
    added = destinations.add(Home.find(), wanted, sending, ask, check)
    output.print_json(added) if as_json else _tell_added(added, wanted.history)
    output.warn(*added.warnings)
    if added.reached is False:
        output.say("Spans wait until it takes them. To change it, add it again with --replace.")
    if not added.recorder_running:
        output.say("The recorder, which does the sending, isn't running. Run `provevi up`.")


@destination.command("list")
@options.as_json
def list_all(as_json: bool) -> None:
    """Show each destination, and how far it has got."""
    from provevi.api import destinations

    views = destinations.views(Home.find())
    if as_json:
        output.print_json({"destinations": views})
    elif not views:
        output.say("Nothing is sent anywhere. See `provevi destination add --help`.")
    else:
        for number, view in enumerate(views):
            _show(view, heading="\n" * bool(number) + view.name)
    sys.exit(1 if any(view.fault for view in views) else 0)


@destination.command()
@click.argument("name")
@options.as_json
def remove(name: str, as_json: bool) -> None:
    """Stop sending to a destination, and delete its credentials."""
    from provevi.api import destinations

    destinations.remove(Home.find(), name)
    if as_json:
        output.print_json({"removed": name})
    else:
        output.tell(f"Removed {name}. The backend keeps what it was sent.")


def _tell_added(added: "Added", history: bool) -> None:
    view, facts = added.destination, {}
    if history or added.is_new:
        older = f"each turn that ends from now on. `provevi export --to {view.name}` sends history"
        facts["sends"] = "all history, and each turn as it ends" if history else older
    if added.credentials_file:
        facts["secrets"] = f"kept in {added.credentials_file}, which only you can read"
    if added.reached:
        facts["check"] = "it took an empty request"
    _show(view, f"{'Added' if added.is_new else 'Updated'} {view.name}", facts)


def _show(view: "View", heading: str, more: dict[str, str] | None = None) -> None:
    from provevi.cli.views.screen import fact, line, text

    line(text(heading, "bold"))
    fact("stopped", view.fault, "red")
    progress = {each.signal: each for each in view.progress}
    for signal, route in view.endpoints.items():
        by = f", by the proxy {route.proxy}" if route.proxy else ""
        fact(signal, f"{route.url} ({route.protocol}{', gzip' * route.gzip}{by})")
        if state := progress.get(signal):
            fact("", _progress(state))
            fact("", state.error, "red")
            fact("", state.set_aside_because, "yellow")
    names = {name for route in view.endpoints.values() for name in route.headers}
    fact("project", view.project)
    fact("content", view.content and f"{view.content}: {CONTENT[view.content]}")
    fact("headers", ", ".join(sorted(names)))
    fact("resource", ", ".join(f"{key}={value}" for key, value in view.resource.items()))
    for name, value in (more or {}).items():
        fact(name, value)


def _progress(state: "Progress") -> str:
    parts = [f"{state.sent:,} sent"]
    if state.last_sent_at:
        parts.append(f"the last {wording.age(state.last_sent_at)}")
    if state.lag_seconds >= 1:
        parts.append(f"{state.lag_seconds:,.0f} s behind")
    if state.set_aside:
        parts.append(f"{state.set_aside:,} set aside")
    return ", ".join(parts)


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
