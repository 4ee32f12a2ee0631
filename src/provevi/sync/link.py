"""Requests to a hub, by the proxy and TLS rules of any other. No redirect is followed."""

import re
from contextlib import suppress
from typing import TypeVar

import msgspec

from provevi.api.membership import Membership
from provevi.errors import TooLarge, WrongCall
from provevi.export import answers, urls
from provevi.export.answers import Answer, Unavailable
from provevi.export.client import Client
from provevi.export.endpoints import Endpoint
from provevi.limits import HUB_ANSWER_BYTES
from provevi.model.presence import Heartbeat
from provevi.model.sync import OUT_OF_STEP, Conflict, Held, State
from provevi.sync import wire

T = TypeVar("T")

SECONDS = 30
BATCH_SECONDS = 300  # After an erasure, the hub rewrites its files before it answers.


class OutOfStep(Unavailable):
    pass


class Rejected(Unavailable):
    """The hub finds a batch malformed."""

    @property
    def entries(self) -> set[int]:
        return {int(seq) for seq in re.findall(r"(?i)\bentry ([0-9]{1,19})\b", str(self))}


class _Error(msgspec.Struct):
    error: str


def check_address(url: str) -> str:
    urls.check(url, "The hub's address")
    if urls.is_exposed(url):
        raise WrongCall(
            "Plain HTTP would show your token and sessions. Use the hub's https:// address."
        )
    if "@" in url or "?" in url:
        raise WrongCall("The hub's address takes no user, password or query. Set PROVEVI_TOKEN.")
    return url.rstrip("/")


class Link(Client):
    most_answer_bytes = HUB_ANSWER_BYTES
    peer, speaks = "hub", "is the hub's, and that the hub is running"
    trusting = "with `provevi join --certificate`"

    def __init__(self, joined: Membership) -> None:
        self._url = check_address(joined.url)
        super().__init__(
            Endpoint(
                self._url,
                {"Authorization": f"Bearer {joined.token}"},
                gzip=False,
                proxy=joined.proxy,
                certificate=joined.certificate,
            )
        )

    def state(self) -> tuple[State, str]:
        """Also return the member's name."""
        answer = self._ask("state")
        return self._read(answer, State), answer.headers.get("provevi-member", "")

    def send(self, batch: bytes) -> Held:
        return self._read(self._ask("entries", batch, wire.MEDIA_TYPE, BATCH_SECONDS), Held)

    def beat(self, heartbeat: Heartbeat) -> None:
        self._ask("presence", msgspec.json.encode(heartbeat))

    def _ask(
        self, path: str, body: bytes = b"", media: str = "application/json", seconds: int = SECONDS
    ) -> Answer:
        answer = self._exchange(body or None, media, seconds, f"{self._url}/sync/{path}")
        if not 200 <= answer.status < 300:
            raise self._refusal(answer)
        return answer

    def _refusal(self, answer: Answer) -> Exception:
        status, words = answer.status, ""
        with suppress(ValueError):
            words = msgspec.json.decode(answer.body, type=_Error).error
        if words == OUT_OF_STEP:
            return OutOfStep(f"{self._url} has changed meanwhile.")
        words = answers.quoted(words, self._secrets())
        if status == 409 and words:
            return Conflict(words)
        if status == 413:
            return TooLarge(words)
        if status in (401, 403):
            words = "It doesn't take the token. Get a new one, and run `provevi join` again."
        elif 300 <= status < 400:
            words = "A redirect isn't followed, as it might lead the token elsewhere."
        message = f"{self._url} answered {status}. {words}".strip()
        wait = answers.retry_after(answer.headers.get("retry-after", ""))
        return (Rejected if status == 400 else Unavailable)(message, wait, status)

    def _read(self, answer: Answer, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(answer.body, type=kind)
        except ValueError:
            raise Unavailable(f"{self._url} doesn't answer as a provevi hub does.") from None
