"""Ask a running recorder, which has loaded all that a command would spend most of its time on."""

import re
import socket
from contextlib import suppress
from urllib.parse import urlencode

import msgspec

import provevi
from provevi.capture import daemon
from provevi.home import Home
from provevi.model.search import Query, SearchResult
from provevi.model.views import Filters

PATIENCE_SECONDS = 2
MOST_HITS = 200


def search(home: Home, query: Query, filters: Filters, limit: int) -> SearchResult | None:
    """None means that the caller has to search, and so also meets any error itself.

    Paths and dates depend on the caller's folder and zone. Long work would slow the hooks, and
    only for plain words does the index propose little more than the hits.
    """
    is_quick = re.fullmatch("[A-Za-z0-9 ]*", query.text) and not query.regex and limit <= MOST_HITS
    if filters != Filters() or query.file or not is_quick:
        return None
    asked = msgspec.structs.asdict(query) | {"error": int(query.error), "limit": limit}
    asked["q"] = asked.pop("text")
    with suppress(OSError, ValueError, msgspec.DecodeError):
        path = f"/api/search?{urlencode({name: each for name, each in asked.items() if each})}"
        return msgspec.json.decode(_get(home, path), type=SearchResult)
    return None


def _get(home: Home, path: str) -> bytes:
    """Return nothing unless all went well. `http.client` takes as long to load as the search."""
    recorder = daemon.find(home)
    if not (recorder and recorder.port and recorder.version == provevi.__version__):
        return b""
    headers = f"Host: {daemon.HOST}:{recorder.port}\r\nAuthorization: Bearer {home.api_token}"
    with socket.socket() as connection:
        connection.settimeout(PATIENCE_SECONDS)
        connection.connect((daemon.HOST, recorder.port))
        connection.sendall(f"GET {path} HTTP/1.0\r\nPrefer: wait=0\r\n{headers}\r\n\r\n".encode())
        head, _, body = connection.makefile("rb").read().partition(b"\r\n\r\n")
    return body if head.split()[1:2] == [b"200"] else b""
