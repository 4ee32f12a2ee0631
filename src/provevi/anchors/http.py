"""One exchange with a witness or an authority, by the proxy and TLS rules of any other."""

from provevi.config import RemoteAnchor
from provevi.errors import ProveviError
from provevi.export.answers import Answer, quoted
from provevi.export.client import Client
from provevi.export.endpoints import Endpoint


class Remote(Client):
    peer, speaks = "anchor", "is the anchor's"

    def __init__(self, table: RemoteAnchor, path: str = "") -> None:
        base, mark, query = table.url.partition("?")
        super().__init__(
            Endpoint(
                f"{base.rstrip('/')}/{path}{mark}{query}" if path else table.url,
                gzip=False,
                timeout_seconds=table.timeout_seconds,
                proxy=table.proxy,
                certificate=table.certificate,
            )
        )

    def ask(
        self, body: bytes | None = None, media_type: str = "text/plain; charset=utf-8"
    ) -> Answer:
        with self:
            return self._exchange(body, media_type, self.endpoint.timeout_seconds)

    def refusal(self, answer: Answer) -> ProveviError:
        words = quoted(answer.body.decode(errors="replace"), self._secrets())
        return ProveviError(f"{self.endpoint.shown} answered {answer.status} {words}".strip() + ".")
