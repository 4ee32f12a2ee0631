"""Run a hub in the foreground."""

import gc
import logging
import resource
import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path

import uvicorn

from provevi import locks
from provevi.errors import ProveviError, WrongCall
from provevi.hub.hub import SERVING_LOCK, Hub
from provevi.hub.opening import cluster_from
from provevi.web.hub.address import Address
from provevi.web.hub.app import create_app
from provevi.web.hub.limiting import Rates

DESCRIPTORS = 65_536
COLLECT_AFTER = 20_000  # New objects.
TURN_SECONDS = 0.0005
KEEP_ALIVE_SECONDS = 75  # Longer than the pause between heartbeats, and than proxies' usual 60.


def serve(
    folder: Path,
    address: Address,
    tls: tuple[Path, Path] | None,
    workers: int,
    rates: Rates,
    ready: Callable[[Hub, Address], None],
) -> None:
    """`ready` is called once the port is taken, and before any request is answered."""
    address, cluster = address.checked(), cluster_from()
    if tls:
        _check_certificate(*tls)
    _allow_descriptors()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    alone = nullcontext(0) if cluster else locks.holding(folder / SERVING_LOCK, 2)
    with Hub(folder, waits=False, cluster=cluster) as hub, alone as turn:
        if turn is None:
            raise ProveviError(f"A hub is already serving {folder}.")
        hub.check()
        with _listen(address) as listener:
            address = address._replace(port=listener.getsockname()[1])
            settings = uvicorn.Config(
                create_app(hub, address, workers, rates),
                lifespan="on",
                ws="none",
                log_config=None,
                access_log=False,
                server_header=False,
                proxy_headers=False,
                timeout_keep_alive=KEEP_ALIVE_SECONDS,
                timeout_graceful_shutdown=2,
                ssl_certfile=tls[0] if tls else None,
                ssl_keyfile=tls[1] if tls else None,
            )
            _tune_interpreter()
            ready(hub, address)
            with suppress(KeyboardInterrupt):
                uvicorn.Server(settings).run([listener])


def _tune_interpreter() -> None:
    """By default, a team's page would set off a walk through all that the hub remembers.

    And while a page is made, each read or write of a socket would wait 5 ms for its turn.
    """
    gc.freeze()
    gc.set_threshold(COLLECT_AFTER, 10, 50)
    sys.setswitchinterval(TURN_SECONDS)


def _listen(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        listener = socket.create_server((address.host, address.port), family=family, backlog=2048)
    except OSError as error:
        raise ProveviError(f"Can't listen: {error.strerror}. Try another --port.") from error
    # Connections inherit it. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _check_certificate(certificate: Path, key: Path) -> None:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise WrongCall(
            f"{certificate} and {key} aren't a PEM certificate and its unencrypted key: {error}"
        ) from error


def _allow_descriptors() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, DESCRIPTORS)
    if 0 < soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
