"""What a tool call asks to do to a file, whatever the agent."""

from msgspec import Struct


class Edit(Struct, frozen=True):
    """One call may have several, also for one file."""

    path: str  # As the model wrote it, so perhaps relative to where the agent worked.
    old: str | None  # The text to replace, with any context. None if the whole file is written.
    new: str | None  # None if the file is deleted.
    moved_to: str | None = None
