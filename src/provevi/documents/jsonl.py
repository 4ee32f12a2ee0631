"""Write sessions as JSON Lines: a line for each session, and then one for each activity."""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import asdict

from provevi.documents.outline import Outline
from provevi.model.transcripts import Transcript
from provevi.model.views import to_json

# JSON allows these as they are, but a terminal acts on them, or a reader ends a line there.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def write(transcripts: Iterable[Transcript]) -> Iterator[str]:
    for transcript in transcripts:
        session = transcript.session
        yield _line({"type": "session", **asdict(session)})
        for batch in Outline(transcript).batches():
            for activity, texts in zip(batch, transcript.read(batch), strict=True):
                fields = asdict(activity) | {"content": texts}
                yield _line({"type": "activity", "session": session.id, **fields})


def _line(fields: dict[str, object]) -> str:
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", to_json(fields).decode()) + "\n"
