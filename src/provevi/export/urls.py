"""Backends' addresses. One can hold a credential, so messages use only what `shown` returns."""

import ipaddress
import re
import socket
from contextlib import suppress
from urllib.parse import urlsplit

from provevi.errors import WrongCall

TRACES, LOGS = "/v1/traces", "/v1/logs"
PORTS = {"http": 80, "https": 443}
HIDDEN = "***"

# Some backends take their key as a part of the path.
_OPAQUE = re.compile(r"(?=[^/]*\d)(?=[^/]*[A-Za-z])[^/]{20,}")


def check(url: str, what: str) -> str:
    """Return `url` if it can be used. The error doesn't repeat it."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in PORTS and parts.port != 0 and (parts.hostname or "").encode("idna")
    except ValueError:
        usable = False
    if not usable or not url.isprintable() or " " in url:
        raise WrongCall(f"{what} isn't an HTTP address, such as http://localhost:4318.")
    if "@" in parts.path + parts.query or "#" in url:  # A password with / or # ends the host early.
        raise WrongCall(f"{what} has a stray @ or #. Percent-encode them, and / in a password.")
    return url


def shown(url: str) -> str:
    """Return the address without its user, password and query, or a key in its path."""
    try:
        parts = urlsplit(check(url, ""))
    except WrongCall:
        return HIDDEN
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{_OPAQUE.sub(HIDDEN, parts.path)}"


def keys_in_path(url: str) -> list[str]:
    return _OPAQUE.findall(urlsplit(url).path)


def origin(url: str) -> tuple[str, str, int]:
    """The names of this machine count as one host."""
    parts = urlsplit(url)
    host = (parts.hostname or "").rstrip(".")
    local = host in ("127.0.0.1", "::1", "0.0.0.0")
    return parts.scheme, "localhost" if local else host, parts.port or PORTS[parts.scheme]


def same_origin(one: str, other: str) -> bool:
    return HIDDEN not in (shown(one), shown(other)) and origin(one) == origin(other)


def place(url: str) -> tuple[str, str, int, str, str]:
    """Return what two spellings of one address share."""
    parts = urlsplit(url)
    return *origin(url), parts.path.rstrip("/"), parts.query


def is_loopback(url: str) -> bool:
    host = origin(url)[1]
    with suppress(OSError, ValueError):
        host = socket.inet_ntoa(socket.inet_aton(host))  # 127.1 is an address too.
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def is_exposed(url: str) -> bool:
    """Whether others on the network could read what is sent."""
    return origin(url)[0] == "http" and not is_loopback(url)


def with_path(url: str, ending: str) -> str:
    """Return the address of one signal, from a base address or that of either signal."""
    parts = urlsplit(url)
    base = parts.path.rstrip("/")
    if base.endswith((TRACES, LOGS)):
        base, ending = base.rpartition("/")[0], ending[ending.rindex("/") :]
    # A base address may hold the first steps of the ending.
    overlap = max(
        at for at, sign in enumerate(ending) if sign == "/" and base.endswith(ending[:at])
    )
    return parts._replace(path=base + ending[overlap:]).geturl()
