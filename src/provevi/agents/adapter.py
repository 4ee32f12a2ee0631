"""What the rest of provevi needs from an agent's adapter."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, Literal, NamedTuple, Protocol

from msgspec import Struct

from provevi.agents.promises import Promises
from provevi.agents.requests import Purpose, Request, Trail
from provevi.agents.streams import Splitter
from provevi.errors import UnknownRecord
from provevi.model.approvals import Ruling
from provevi.model.edits import Action
from provevi.model.facts import Fact, Gap, SessionFact
from provevi.model.launches import Launch, Run
from provevi.model.plans import Obstacle, Plan, Scope, Wiring
from provevi.model.records import Record, Route

# "stable": tests drive the real agent. "beta": checked against its real recordings.
Maturity = Literal["stable", "beta", "experimental"]


class Reader(Struct):
    """Turns the records of one source into facts, in order and with no I/O.

    Its fields are the source's whole state, which the index saves between records.
    """

    # Its state holds no text, and is needed to count what is added to a file after pruning.
    outlives_pruning: ClassVar[bool] = False

    def read(self, record: Record) -> list[Fact | SessionFact]:
        """Raise `Unreadable` or `UnknownRecord` for what can't be understood."""
        raise NotImplementedError


class UnknownFormat(Reader):
    """For what a later provevi has recorded, and sent to a hub or put in a bundle."""

    def read(self, record: Record) -> list[Fact | SessionFact]:
        raise UnknownRecord(f"unknown format: {record.origin.format}")


class Unhasher(Protocol):
    """Gets one source's records in order, and returns each without hashes of an erased secret."""

    def __call__(self, data: bytes, held_secret: bool) -> bytes: ...


class Frame(NamedTuple):
    """One record of a file that isn't made of lines."""

    name: str
    data: bytes
    full_bytes: int | None = None  # Set if it was cut.


class SessionFile(Struct, frozen=True):
    format: str
    name: str  # The same wherever the file is moved.
    session: str | None
    whole: bool = False  # One record, which may be written again; otherwise one for each line.
    route: Route = "file"
    # Reads the whole records from a file's position on, and leaves it just after each.
    frames: Callable[[BinaryIO], Iterator[Frame]] | None = None
    folder: str | None = None  # Where the agent worked, if something beside the file says so.


class HookContext(Struct, frozen=True):
    session: str | None = None
    folder: str | None = None  # Where the agent works.
    files: tuple[Path, ...] = ()  # Files and folders that are about to change.
    foreign: bool = False  # Another program has run this agent's hooks.
    thread: str | None = None  # A subagent, if telemetry names it in place of the session.
    starts: bool = False  # A process is starting, or resuming, the session.
    forked: bool = False  # It starts with another session's context.
    alone: bool = False  # It stands in for hooks, so none has told of the start.
    other_folders: tuple[str, ...] = ()  # Where else it works.
    is_unique: bool = False  # A payload with the same bytes is this event again.
    repeats: int = 0  # How often the session's file already holds this payload's prompt.


class Parcel(Struct):
    """Records found in an inbox, and the files to delete once they are stored."""

    records: list[Record]
    files: list[Path]


class Adapter(Protocol):
    id: str
    title: str
    version: int  # Raise it when a reader changes, and every index rebuilds itself.
    provider: str = "unknown"  # As OpenTelemetry's `gen_ai.provider.name`.
    providers: Mapping[str, str] = {}  # Others, by the agent's own names for them.
    variables: tuple[str, ...] = ()  # The environment variables that move its files.
    identity_fields: tuple[str, ...] = ()  # Where its telemetry and hooks name an account.
    reports: Mapping[Route, str]
    gaps: Mapping[Route, tuple[Gap, ...]] = {}  # What each route can't report.
    promises: Promises = Promises()
    maturity: Maturity = "experimental"
    tested_against: str = ""  # What was run or replayed, and which versions.
    # The routes on which the agent may give running totals. Facts must still not overlap.
    cumulative_usage: tuple[Route, ...] = ()
    # The hook events that carry an id, so that a second copy of one changes nothing.
    redeliverable_hooks: tuple[str, ...] = ()
    # It also runs these agents' hooks, and needs an allow or a deny from that of the named event.
    permission_hooks_of: Mapping[str, str] = {}
    # How the `purpose` detail of a model call starts. A call with any other is an aside.
    purposes: Mapping[str, Purpose] = {}
    failed_edits: tuple[str, ...] = ()  # Phrases in the output of a script whose edit failed.
    resume_command: tuple[str, ...] = ()  # Its words, with "{session}" for the id.
    stream_examples: tuple[str, ...] = ()  # Command lines, for the help of `record`.
    package: str | None = None  # Set by provevi, for an adapter that another package adds.

    def reader(self, format: str) -> type[Reader]: ...

    def history_folders(self) -> list[Path]:
        """Where it keeps session files, whether or not the folders exist yet."""
        return []

    def may_own(self, path: str) -> bool:
        """Judge by the name alone, before a file is opened."""
        return False

    def identify(self, path: Path, lines: Iterator[bytes]) -> SessionFile | None:
        """Recognise a session file from its first lines."""
        return None

    def working_folders(self, lines: bytes) -> set[str]:
        """Where the agent was working when it wrote these lines."""
        return set()

    def parents_in(self, lines: bytes) -> set[str]:
        """The sessions whose context, as these lines say, theirs started with."""
        return set()

    def is_present(self) -> bool:
        """Whether this user seems to have the agent."""
        return False

    def unhasher(self, disguise: Callable[[bytes], bytes]) -> Unhasher | None:
        """For an agent that hashes its texts. `disguise` gives what takes a hex hash's place."""
        return None

    def edits(self, tool: str, arguments: object) -> list[Action]:
        """What a call asks to do to files, given its decoded `input`."""
        return []

    def ruling(self, said: Sequence[tuple[Route, Fact]]) -> Ruling:
        """Who decided about a tool call, given what each source says of it, most trusted first."""
        return Ruling()

    def request(self, trail: Trail) -> Request | None:
        """What a model call sent. With None, it is pieced together from the session's texts."""
        return None

    # The rest is for routes other than files. The defaults suit an agent that has none.

    def hook_context(self, payload: bytes) -> HookContext:
        """Must cope with any bytes, a payload that was cut included."""
        return HookContext(foreign=True)

    def claims_hook(self, payload: bytes) -> bool:
        """Whether a payload can only be this agent's, whoever's hook it came through."""
        return False

    def hook_answer(self, payload: bytes, event: str) -> str:
        """What `provevi hook` prints so that the agent goes on. `event` is empty unless named."""
        return ""

    def parents_in_command(self, words: Sequence[str]) -> set[str]:
        """The session that the agent's command line asks it to fork."""
        return set()

    def model_urls(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Where the user has pointed each provider, given a hook's `*_BASE_URL` variables."""
        return {}

    def owns_telemetry(self, resource: Mapping[str, Any], scope: str) -> bool:
        return False

    def telemetry_session(self, attributes: Mapping[str, Any]) -> str | None:
        return None

    def inline_body(self, event: dict[str, Any]) -> dict[str, Any] | None:
        """Return a log record that holds a call's body, as the reader of "inline" is to get it."""
        return None

    def unpack_inbox(self, inbox: Path) -> Iterator[Parcel]:
        """Yield what the agent has finished writing. A record may be yielded again."""
        return iter(())

    def inbox_folders(self, inbox: Path) -> Iterator[tuple[Path, bool]]:
        """Yield each folder of files that it keeps open, and whether it says that it is done."""
        return iter(())

    def plans(
        self,
        wiring: Wiring,
        scope: Scope,
        project: Path,
        events: Sequence[str] = (),
        keep_days: int | None = None,
    ) -> list[Plan]:
        """One for each settings file that registering changes."""
        return []

    def obstacles(self, project: Path) -> list[Obstacle]:
        return []

    def launch(self, run: Run) -> Launch:
        """What turns every route on for one command, with no lasting change to settings."""
        return Launch()

    def splitter(self) -> Splitter | None:
        """Return one for a new stream of the agent's, if it has streams."""
        return None
