"""Where a hub listens, and by which names it may be called."""

import ipaddress
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from provevi.errors import WrongCall
from provevi.web.guard import LOOPBACK_NAMES

PORT = 4380


class Address(NamedTuple):
    port: int = PORT
    host: str = "127.0.0.1"
    public_url: str | None = None
    has_tls: bool = False
    behind_proxy: bool = False

    def checked(self) -> "Address":
        if self.behind_proxy and not self.public_url:
            raise WrongCall("With --behind-proxy, give the proxy's address as --public-url.")
        if not (self.has_tls or self.behind_proxy) and (self.public_url or not self.is_local):
            raise WrongCall(
                "Beyond loopback the hub needs TLS. Give --certificate and --key, or "
                "--behind-proxy if a proxy ends TLS, and --public-url."
            )
        if not (self.public_url or self.is_local):
            raise WrongCall("Give the address that members use, as --public-url https://NAME.")
        return self._replace(public_url=self.public_url and _origin(self.public_url))

    @property
    def is_local(self) -> bool:
        return self.host == "localhost" or is_loopback(self.host)

    @property
    def url(self) -> str:
        return self.public_url or self._direct(f"[{self.host}]" if ":" in self.host else self.host)

    def origins(self) -> dict[str, str]:
        """Return the origin for each value that the Host header may have."""
        if self.behind_proxy:
            origins = [self.url]
        else:
            origins = [*map(self._direct, LOOPBACK_NAMES), self.url]
        return {origin.partition("://")[2]: origin for origin in origins}

    def _direct(self, name: str) -> str:
        scheme, usual = ("https", 443) if self.has_tls else ("http", 80)
        return f"{scheme}://{name}" + ("" if self.port == usual else f":{self.port}")


def is_loopback(address: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(address).is_loopback
    return False


def _origin(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url.lower())
        is_bare = parts.path in ("", "/") and not (parts.query or parts.fragment)
        is_host = parts.hostname and parts.port != 0 and "@" not in parts.netloc
        if parts.scheme == "https" and is_bare and is_host and url.isascii():
            return f"https://{parts.netloc.removesuffix(':443')}"
    raise WrongCall("The public URL is https://NAME or https://NAME:PORT, with no path.")
