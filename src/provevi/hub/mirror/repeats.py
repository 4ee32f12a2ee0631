"""Recognise the lines that a restored store has read again. A reader would count them twice."""

from hashlib import sha256

from provevi.database import AMONG, among
from provevi.hub.mirror.machines import Mirror
from provevi.model.records import Record

_ANY = b""


class Repeats:
    """The records of one file that the hub has only from the machine's siblings."""

    def __init__(self, mirror: Mirror, source: bytes) -> None:
        given = f"""
            SELECT place FROM mirror_entries WHERE place >= 0 AND source IN (
                SELECT id FROM mirror_sources WHERE key = ? AND machine {AMONG}
            )
        """
        rows = mirror.db.execute(
            f"{given} EXCEPT {given}",
            (source, *among(mirror.siblings), source, *among([mirror.id])),
        )
        self._places: dict[tuple[int | None, bytes], int] = {}
        for entry in mirror.ledger.entries_at([place for (place,) in rows]):
            if entry.body:
                line, digest = _print(entry.body)
                is_cleaned = line is not None and entry.replaced_by is not None
                self._places[line, _ANY if is_cleaned else digest] = entry.id

    def place_of(self, body: bytes) -> int | None:
        line, digest = _print(body)
        return self._places.pop((line, digest), self._places.pop((line, _ANY), None))


def _print(body: bytes) -> tuple[int | None, bytes]:
    record = Record.from_body(body)
    return record.origin.line, sha256(record.data).digest()
