"""How agents reach the recorder. Its port is picked once and kept, as their settings name it."""

import random
import shlex
import socket
import sys
from contextlib import chdir, suppress

from provevi import config
from provevi.capture import hook_client
from provevi.errors import ProveviError
from provevi.home import Home, RunHome, write_private
from provevi.model.plans import STRICT_FLAG, Wiring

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
    listener = socket.create_server((HOST, port), backlog=256)
    # Connections inherit it. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def listen_for_hooks(home: Home) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    home.socket.unlink(missing_ok=True)
    with chdir(home.socket.parent):  # A socket's path is limited to about 100 bytes.
        listener.bind(home.socket.name)
    home.socket.chmod(0o600)
    listener.listen(256)
    return listener


def wiring(home: Home, agent: str, port: int, token: str, strict: bool = False) -> Wiring:
    client = [sys.executable, "-I", "-S", hook_client.__file__, str(home.path), agent]
    run = f" {shlex.quote(str(home.folder))}" if isinstance(home, RunHome) else ""
    strict_command = f"""{shlex.join(client)} "$PPID"{run or " ''"} {STRICT_FLAG}"""
    return Wiring(
        # $PPID is the agent. The shell stays, to exit with 0 even if the interpreter is gone.
        hook_command=f"{shlex.join(client)} $PPID{run} 2>/dev/null || true",
        hook_mark="provevi/capture/hook_client.py",
        otlp_endpoint=url(port),
        otlp_token=token,
        inbox=home.inbox(agent),
        strict_command=strict_command if strict else None,
    )
