"""A strict hook gives way to no other, so two registrations may each report one prompt."""

from zlib import crc32

from msgspec import Struct

from provevi.model.records import Record

APART_MS = 2000  # An agent starts an event's hooks together.


class Echoes(Struct):
    """A part of a hook reader's state. Tool calls need none, as they have ids."""

    checksum: int = 0
    at_ms: int = 0

    def repeats(self, record: Record, event: str) -> bool:
        """Whether this is the prompt that came just before, in the same turn, byte for byte."""
        before, then_ms = self.checksum, self.at_ms
        self.checksum = crc32(record.data) if event == "UserPromptSubmit" else 0
        self.at_ms = record.origin.received_ms or 0
        return bool(before) and before == self.checksum and abs(self.at_ms - then_ms) < APART_MS
