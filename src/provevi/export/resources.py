"""Resource attributes that the user sets. Every span carries them, so none may be a secret."""

import os
import re
from collections.abc import Mapping
from urllib.parse import unquote

from provevi import config
from provevi.errors import WrongCall
from provevi.privacy.names import Holds, what_it_holds

SERVICE_NAME = "service.name"
VARIABLE, SERVICE_VARIABLE = "OTEL_RESOURCE_ATTRIBUTES", "OTEL_SERVICE_NAME"
# By these, Phoenix and Weave pick a project.
PROJECT_KEYS = ("openinference.project.name", "wandb.entity", "wandb.project")

_TELLING = re.compile(
    r"(?:^|[^a-z])(?:secrets?|passw(?:or)?ds?|tokens?|credentials?|auth|authorization|bearer"
    r"|cookies?|jwt|dsn|(?:api|access|private).?keys?)(?:$|[^a-z])",
    re.IGNORECASE,
)


def looks_secret(key: str, value: str) -> bool:
    from provevi.privacy.scanner import scan

    holds = what_it_holds(key)
    if holds is Holds.SELDOM_A_SECRET and _TELLING.search(key):
        return True
    if holds not in (Holds.SELDOM_A_SECRET, Holds.NO_SECRET):
        return True
    return any(scan(text.encode(errors="replace"), ()) for text in (key, value))


def checked(attributes: Mapping[str, str], service_name: str | None, source: str) -> dict[str, str]:
    found = {**attributes, SERVICE_NAME: service_name} if service_name else dict(attributes)
    for key, value in found.items():
        if complaint := _complaint(key, value, source):
            raise WrongCall(f"{complaint} Remove it, as every span would carry it.")
    return found


def written(section: config.Export | config.Backend) -> dict[str, str]:
    return checked(config.attributes(section.resource), section.service_name, "config.toml")


def from_environment(notes: list[str]) -> dict[str, str]:
    """The variables also serve other programs, so what is refused here is noted and left out."""
    try:
        found = pairs(VARIABLE)
    except WrongCall as error:
        notes.append(f"{error} It is ignored.")
        found = {}
    if name := os.environ.get(SERVICE_VARIABLE, "").strip():
        found[SERVICE_NAME] = name
    for key, value in list(found.items()):
        if complaint := _complaint(key, value, "the environment"):
            notes.append(f"{complaint} It is left out.")
            del found[key]
    return found


def pairs(variable: str) -> dict[str, str]:
    """Read a list in the form that OpenTelemetry's variables share."""
    items = [
        item.partition("=") for item in os.environ.get(variable, "").split(",") if item.strip()
    ]
    if not all(key.strip() and sign for key, sign, _ in items):
        raise WrongCall(
            f"{variable} isn't a list such as a=1,b=2, with %2C for a comma in a value."
        )
    return {unquote(key.strip()): unquote(value.strip()) for key, _, value in items}


def _complaint(key: str, value: str, source: str) -> str | None:
    if not (key + value).isprintable():
        return f"A resource attribute in {source} holds a control code, or isn't UTF-8."
    if looks_secret(key, value):
        named = key if re.fullmatch(r"[A-Za-z_.-]{1,60}", key) else "with an odd name"
        return f"The resource attribute {named} in {source} looks like a secret."
    return None
