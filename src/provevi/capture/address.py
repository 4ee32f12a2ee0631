"""The recorder's port. It is picked once and kept, because agents' settings name it."""

import random
import socket
from contextlib import suppress

from provevi import config
from provevi.errors import ProveviError
from provevi.home import Home, write_private

HOST = "127.0.0.1"
PORTS = range(20_000, 32_000)  # Below the ports that systems hand out, and far from OTLP's 4318.


def url(port: int) -> str:
    return f"http://{HOST}:{port}"


def configured_port(home: Home) -> int | None:
    with suppress(config.ConfigError):
        return config.load(home.config).recorder.port
    return None


def kept_port(home: Home) -> int | None:
    with suppress(OSError, ValueError):
        return configured_port(home) or int(home.port.read_text())
    return None


def keep(home: Home, port: int) -> int:
    home.create()
    write_private(home.port, f"{port}\n".encode())
    return port


def free_port() -> int:
    for port in random.sample(PORTS, 100):
        if is_free(port):
            return port
    raise ProveviError(f"No port on {HOST} is free for the recorder.")


def is_free(port: int) -> bool:
    with suppress(OSError), listen(port):
        return True
    return False


def listen(port: int) -> socket.socket:
    return socket.create_server((HOST, port), backlog=256)
