"""Agents hand their telemetry settings down to what they start, and those may point here."""

import os
from contextlib import suppress

from provevi import config
from provevi.export import urls
from provevi.home import Home
from provevi.model.launches import TOKEN_HEADER


def is_own_receiver(home: Home, url: str) -> bool:
    if not urls.is_loopback(url):
        return False
    ports = {os.environ.get(config.VARIABLES["recorder.port"], "")}
    with suppress(OSError, ValueError):
        ports.add(home.port.read_text())
    with suppress(config.ConfigError):
        ports.add(str(config.load_sending(home.config).recorder.port))
    return str(urls.origin(url)[2]) in map(str.strip, ports)


def without_own_tokens(home: Home, headers: dict[str, str]) -> dict[str, str]:
    token = home.otlp_token if headers and home.secret.exists() else None
    return {
        name: value
        for name, value in headers.items()
        if name != TOKEN_HEADER and not (token and token in value)
    }
