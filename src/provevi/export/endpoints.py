"""Where one signal is posted, and what in that is secret."""

import base64
import re
from contextlib import suppress
from typing import Literal
from urllib.parse import parse_qsl, unquote, urlsplit

from msgspec import Struct

from provevi.config import TIMEOUT_SECONDS
from provevi.config import Protocol as Protocol
from provevi.errors import WrongCall
from provevi.export import urls

Signal = Literal["spans", "logs"]

HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_OWN_HEADERS = {"content-type", "content-encoding", "content-length", "transfer-encoding"}
# Headers and query parameters by which backends pick a project. Any other may be a credential.
_PROJECT_NAME = re.compile(
    r"(?:[a-z]+[-_])*(?:project|dataset|tenant|org|workspace|space|experiment)(?:[-_]?(?:id|name))?"
    r"|x-bt-parent",
    re.IGNORECASE,
)
_PLAIN_HEADERS = {"host", "user-agent", "x-langfuse-ingestion-version"}


class Endpoint(Struct, frozen=True):
    url: str
    headers: dict[str, str] = {}
    protocol: Protocol = "protobuf"
    gzip: bool = True
    timeout_seconds: float = TIMEOUT_SECONDS
    proxy: str | None = None  # None leaves it to the environment, and "" means no proxy.
    certificate: str | None = None  # The authorities to trust: a file or a folder.
    client_certificate: str | None = None
    client_key: str | None = None

    @property
    def shown(self) -> str:
        return urls.shown(self.url)

    def __repr__(self) -> str:
        return f"Endpoint({self.shown!r}, {self.protocol!r})"

    def __rich_repr__(self) -> list[str]:  # type: ignore[override]
        return [self.shown, self.protocol]

    def named_values(self) -> list[tuple[str, str]]:
        query = urlsplit(self.url).query
        pairs = [pair if pair[1] else ("", pair[0]) for pair in parse_qsl(query, True)]
        return [*self.headers.items(), *pairs]

    def secrets(self) -> list[str]:
        """Return each value that may be a credential, in each form that a backend may echo."""
        found = [value for name, value in self.named_values() if not is_plain(name)]
        found += user_secrets(self.url) + urls.keys_in_path(self.url)
        for value in list(found):
            scheme, _, token = value.partition(" ")
            if token and scheme.isalpha():
                found.remove(value)  # The scheme's name is no secret, and messages use it.
                found.append(token)
            if scheme.lower() == "basic":
                with suppress(ValueError):
                    found += base64.b64decode(token).decode().split(":")
        return list(filter(None, found))


def names_project(name: str) -> bool:
    return bool(_PROJECT_NAME.fullmatch(name))


def is_plain(name: str) -> bool:
    return name.lower() in _PLAIN_HEADERS or names_project(name)


def basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode(errors="replace")).decode()


def login(url: str) -> tuple[str, str] | None:
    parts = urlsplit(url)
    if parts.username is None:
        return None
    return unquote(parts.username), unquote(parts.password or "")


def user_secrets(url: str) -> list[str]:
    return [*pair, basic(*pair).split()[1]] if (pair := login(url)) else []


def checked_headers(headers: dict[str, str], source: str) -> dict[str, str]:
    """Return them under lower-case names. An error repeats no value, nor a name that may be one."""
    for name, value in headers.items():
        if not HEADER_NAME.fullmatch(name):
            raise WrongCall(f"A header in {source} has a name that HTTP doesn't allow.")
        if name.lower() in _OWN_HEADERS:
            raise WrongCall(f"The header {name} in {source} is one that provevi sets itself.")
        if not value.strip().isprintable():
            raise WrongCall(f"The header {name} in {source} holds a line end or a control code.")
    return {name.lower(): value.strip() for name, value in headers.items()}
