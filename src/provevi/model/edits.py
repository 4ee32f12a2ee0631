"""What a tool call asks to do to a file, whatever the agent."""

from typing import Literal

from msgspec import Struct

# A tool says whether its edit worked. A shell command or a script only says how it ended.
Via = Literal["tool", "shell", "script"]


class Edit(Struct, frozen=True):
    """One call may have several, also for one file."""

    path: str  # As the model wrote it, so perhaps relative to where the agent worked.
    old: str | None  # The text to replace, with any context. None if the whole file is written.
    new: str | None  # None if the file is deleted.
    moved_to: str | None = None
    via: Via = "tool"
    fragment: bool = False  # `old` and `new` may start or end in the middle of a line.


class Rewrite(Struct, frozen=True):
    """A file may have been changed, in a way that the call doesn't spell out."""

    path: str
    command: str = ""


class Read(Struct, frozen=True):
    path: str


class Commit(Struct, frozen=True):
    """A command that makes a git commit."""

    command: str
    folder: str = ""


Action = Edit | Rewrite | Read | Commit
