import select
import socket
import threading
from contextlib import closing, suppress
from urllib.parse import urlsplit

import pytest

from provevi.api.store import Store
from provevi.home import Home


@pytest.fixture
def local(tmp_path):
    with Store(Home(tmp_path / "local")) as opened:
        yield opened


class Line:
    """Stands between a client and one of the test's servers, and can be cut or stalled."""

    def __init__(self, url):
        self._port = urlsplit(url).port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{self._port}", f":{self._listener.getsockname()[1]}")
        self.state, self.round_trips, self._open = "up", 0, []
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self.state = "cut"
        while self._open:
            with suppress(OSError):
                self._open.pop().shutdown(socket.SHUT_RDWR)

    def close(self):
        self.cut()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                threading.Thread(target=self._carry, args=(client,), daemon=True).start()

    def _carry(self, client):
        with client, socket.create_connection(("127.0.0.1", self._port)) as server:
            self._open += [client, server]
            last = server
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with suppress(OSError):
                while self.state != "cut":
                    sender = select.select([client, server], [], [])[0][0]
                    if not (data := sender.recv(1 << 16)):
                        return
                    self.round_trips += sender is client and last is server
                    last = sender
                    if self.state == "up":
                        (server if sender is client else client).sendall(data)


@pytest.fixture
def lines(servers):
    with closing(Line(servers["url"])) as sql, closing(Line(servers["s3"]["endpoint"])) as s3:
        yield {"database": sql, "bucket": s3}


@pytest.fixture
def distant(lines, servers, store, cluster):
    """The same store as `store`, as another replica has it, over `lines`."""
    from provevi.database.postgres import Bucket, Cluster

    bucket = Bucket(**servers["s3"] | {"endpoint": lines["bucket"].url}, seconds=1.5)
    prefix, _, name = store.home.schema.partition("_")
    with (
        closing(Cluster(lines["database"].url, bucket, cluster.key, prefix=prefix)) as replica,
        Store(replica.home(name, store.home.path)) as opened,
    ):
        yield opened
