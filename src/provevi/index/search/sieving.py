"""Other processes that share a long sweep. Each says which of some entries hold a match."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from provevi.home import Home
from provevi.index import texts
from provevi.index.search.matching import matcher_of
from provevi.ledger import helpers
from provevi.ledger.ledger import Ledger
from provevi.model.search import Query

MOST_SIEVES = 7

_Request = tuple[Query, list[int]]


class Sieve:
    """One that fails lets every entry through, so it can only cost time."""

    def __init__(self, home: Home, query: Query) -> None:
        self._query = query
        self._process = helpers.start(__name__, home)
        self._entries: list[int] = []

    def give(self, entries: list[int]) -> None:
        assert self._process.stdin
        self._entries = entries
        with suppress(OSError):
            self._process.stdin.write(msgspec.json.encode((self._query, entries)) + b"\n")
            self._process.stdin.flush()

    def passed(self) -> set[int]:
        assert self._process.stdout
        try:
            return msgspec.json.decode(self._process.stdout.readline(), type=set[int])
        except msgspec.DecodeError:
            return set(self._entries)

    def close(self) -> None:
        self._process.kill()
        with suppress(OSError):
            self._process.communicate()


@contextmanager
def started(home: Home, query: Query) -> Iterator[list[Sieve]]:
    """Yield one for each spare core."""
    with ExitStack() as stack:
        sieves = []
        with suppress(OSError):
            for _ in range(min(helpers.spare_cores(home), MOST_SIEVES)):
                sieves.append(Sieve(home, query))
                stack.callback(sieves[-1].close)
        yield sieves


def _serve(ledger: Ledger) -> None:
    for line in sys.stdin.buffer:
        query, entries = msgspec.json.decode(line, type=_Request)
        find = matcher_of(query).find
        passed = [
            entry
            for entry, written in texts.fetch(ledger, entries)
            if any(find(texts.plain(*each)) for each in written)
        ]
        print(passed, flush=True)


if __name__ == "__main__":
    _serve(Ledger(Home(Path(sys.argv[1]))))
