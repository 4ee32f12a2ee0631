"""Nothing here may reach a real backend, or see the keys and proxies of whoever runs the tests."""

import os
import socket

import pytest

from provevi.export.network import BUNDLE_VARIABLES
from tests.sink import Sink

PRODUCTS = ("PHOENIX_", "LANGFUSE_", "HONEYCOMB_", "WANDB_", "WEAVE_", "NETRC")


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    for name in list(os.environ):
        if name.startswith((*PRODUCTS, *BUNDLE_VARIABLES)) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    look_up = socket.getaddrinfo

    def guarded(host, *more, **options):
        assert host in ("127.0.0.1", "localhost")
        return look_up(host, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)


@pytest.fixture
def sink():
    with Sink() as started:
        yield started
