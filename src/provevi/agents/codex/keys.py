"""The keys under which the routes speak of one thing, so that the index can join them."""

from zlib import crc32

from msgspec import Struct

from provevi.agents import common

AGENT = "codex"
INNER = "exec-"  # How the id of a call from inside a code-mode cell starts.
OPENING_MS = 20_000
RECENT_COUNTS = 256  # A reader's state is saved with each batch, so it can't hold them all.

tool = common.tool_key


def turn(turn_id: str, typed_into: int = 0) -> str:
    """Each prompt that is typed into a running turn starts another."""
    return f"turn:{turn_id}+{typed_into}" if typed_into else f"turn:{turn_id}"


def response(response_id: str) -> str:
    return f"response:{response_id}"


def counter(scope: str, total: tuple[int, ...], used: tuple[int, ...]) -> str:
    """A response, by the running total after it, within a turn or a thread."""
    return f"counter:{scope}:{total[:4]}:{used[:4]}"


def pending(turn_id: str, after: str) -> str:
    """A model call has no id until it is answered, so it goes by the call before it."""
    return f"pending:{turn_id}:{after}"


def compaction(turn_id: str, number: int) -> str:
    return f"compaction:{turn_id}:{number}"


def subagent(thread_id: str) -> str:
    return f"agent:{thread_id}"


def openings(prompt: str, at_ms: int) -> tuple[str, str, str]:
    """Meeting places for threads with this first prompt: before this time, at it, and after."""
    words, now = crc32("".join(prompt.split())[:64].encode()), at_ms // OPENING_MS
    before, at, after = (f"title-{words:08x}-{span}" for span in (now - 1, now, now + 1))
    return before, at, after


class Spending(Struct):
    """Telemetry has no response ids, so a thread's calls are also known by their token counts."""

    last: str = ""
    recent: dict[str, int] = {}  # How often each has come before.

    @property
    def repeats(self) -> int:
        return self.recent.get(self.last, 0)

    def advance(self, counts: tuple[int, ...]) -> None:
        """Take the next call's `Tokens.counts`. Not every version reports the other classes."""
        whole, cached, _, output, _ = counts
        self.last = f"{whole},{cached},{output}"
        self.recent[self.last] = self.recent.pop(self.last, -1) + 1
        if len(self.recent) > RECENT_COUNTS:
            del self.recent[next(iter(self.recent))]

    def key(self, thread_id: str) -> str:
        return f"spent:{thread_id}:{self.last}:{self.repeats}"
