"""The way to a backend: by which proxy, and trusting which authorities."""

import os
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from provevi.errors import WrongCall
from provevi.export import urls

if TYPE_CHECKING:
    import ssl

    from provevi.export.endpoints import Endpoint

BUNDLE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_DIR")


def proxy_for(url: str, chosen: str | None) -> str | None:
    """Return the proxy that is chosen, or else the environment's. Loopback goes by none."""
    if urls.is_loopback(url):
        return None
    if chosen is None:
        from urllib.request import getproxies_environment

        proxies = getproxies_environment()
        chosen = proxies.get(urlsplit(url).scheme) or proxies.get("all")
        if chosen and _bypasses(url, proxies.get("no", "")):
            return None
    if not chosen:
        return None
    if chosen.lower().startswith("socks"):
        raise WrongCall("A SOCKS proxy can't be used. Set HTTPS_PROXY or HTTP_PROXY, or NO_PROXY.")
    return urls.check(chosen if "://" in chosen else f"http://{chosen}", "The proxy")


def _bypasses(url: str, no_proxy: str) -> bool:
    """By curl's rules: a name covers its subdomains, and an address may be a network."""
    from ipaddress import ip_address, ip_network

    _, host, port = urls.origin(url)
    for entry in no_proxy.lower().replace(",", " ").split():
        try:
            if ip_address(host) in ip_network(entry.strip("[]"), strict=False):
                return True
        except ValueError:
            name = entry.lstrip("*").strip(".").removesuffix(f":{port}")
            if entry == "*" or f".{host}".endswith(f".{name}"):
                return True
    return False


def bundle_in_environment() -> str | None:
    return next(filter(None, map(os.environ.get, BUNDLE_VARIABLES)), None)


def tls_context(endpoint: "Endpoint") -> "ssl.SSLContext":
    """Raises `OSError` if a file can't be used."""
    import ssl

    import httpx

    if bundle := endpoint.certificate or bundle_in_environment():
        if os.path.isdir(bundle):
            context = ssl.create_default_context(capath=bundle)
        else:
            context = ssl.create_default_context(cafile=bundle)
    else:
        context = httpx.create_ssl_context(trust_env=False)  # The public authorities,
        context.load_default_certs()  # and those that the machine's owner has added.
    if endpoint.client_certificate:
        # Without a password, OpenSSL would ask for one on the terminal.
        context.load_cert_chain(endpoint.client_certificate, endpoint.client_key, password="")
    return context
