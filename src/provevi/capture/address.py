"""How agents reach the recorder. Its port is picked once and kept, as their settings name it."""

import random
import shlex
import socket
from contextlib import chdir, suppress

from provevi import config
from provevi.capture import installation
from provevi.capture.daemon import HOST as HOST
from provevi.errors import ProveviError
from provevi.home import Home, RunHome, write_private
from provevi.model.plans import STRICT_FLAG, Wiring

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


def wiring(
    home: Home, agent: str, port: int, token: str, strict: bool = False, *, shared: bool = False
) -> Wiring:
    """A hook that is `shared` goes to the store of whoever runs it."""
    store = "" if shared else str(home.path)
    client = shlex.join([installation.python(), "-I", "-S", installation.client(), store, agent])
    run = f" {shlex.quote(str(home.folder))}" if isinstance(home, RunHome) else ""
    tries = [f"{client} $PPID{run}"]  # $PPID is the agent.
    if installation.has_launcher() and not (run or shared):
        tries.append(f'{shlex.join(["/bin/sh", str(installation.spare(home)), agent])} "$PPID"')
    strict_command = f"""{client} "$PPID"{run or " ''"} {STRICT_FLAG}"""
    return Wiring(
        # The shell stays, to exit with 0 even if the interpreter is gone.
        hook_command="".join(f"{each} 2>/dev/null || " for each in tries) + "true",
        hook_mark=installation.CLIENT,
        otlp_endpoint=url(port),
        otlp_token=token,
        inbox=home.inbox(agent),
        strict_command=strict_command if strict else None,
    )
