"""One exchange with a witness or an authority, by the proxy and TLS rules of any other."""

import httpx

from provevi.config import RemoteAnchor
from provevi.errors import ProveviError, WrongCall
from provevi.export.answers import Answer, quoted
from provevi.export.client import Client
from provevi.export.endpoints import Endpoint


class Remote(Client):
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

    def ask(self, body: bytes = b"", media_type: str = "text/plain; charset=utf-8") -> Answer:
        """Post the body, or get the address if there is none."""
        where, seconds = self.endpoint.shown, self.endpoint.timeout_seconds
        try:
            request = self._request(body)
            request.method = "POST" if body else "GET"
            request.headers["content-type"] = media_type
            with self:
                self._line = self._open()
                return self._line.exchange(request, seconds)
        except (TimeoutError, httpx.TimeoutException):
            raise ProveviError(f"{where} didn't answer within {seconds:.3g} s.") from None
        except (httpx.TransportError, httpx.InvalidURL, OSError, UnicodeError, WrongCall) as error:
            cause = quoted(str(error) or type(error).__name__, self._secrets()).rstrip(".")
            raise ProveviError(f"{where} can't be reached: {cause}.") from None

    def refusal(self, answer: Answer) -> ProveviError:
        words = quoted(answer.body.decode(errors="replace"), self._secrets())
        return ProveviError(f"{self.endpoint.shown} answered {answer.status} {words}".strip() + ".")
