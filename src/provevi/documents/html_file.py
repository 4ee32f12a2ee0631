"""Write sessions as one HTML file, which has no script and needs no other file."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from hashlib import sha256
from importlib.resources import files

from markupsafe import Markup

from provevi.documents.drawing import Drawing, macro
from provevi.documents.outline import MAIN, Outline
from provevi.model.transcripts import Transcript

STYLE_SHEETS = ("theme", "transcript", "texts", "overview", "file")


def write(transcripts: Iterable[Transcript]) -> Iterator[str]:
    is_empty = True
    for transcript in transcripts:
        if is_empty:
            yield _start(transcript.session.title or transcript.session.id)
            is_empty = False
        drawing = Drawing(Outline(transcript))
        yield macro("file.html", "before")(drawing)
        yield from drawing.parts(drawing.outline.threads[MAIN])
        yield macro("file.html", "after")(drawing)
    if is_empty:
        yield _start("No sessions")
    yield macro("file.html", "end")(is_empty)


def _start(title: str) -> str:
    folder = files("provevi.documents") / "static"
    style = "".join((folder / f"{name}.css").read_text("utf-8") for name in STYLE_SHEETS)
    digest = b64encode(sha256(style.encode()).digest()).decode()
    return macro("file.html", "start")(title, Markup(style), digest)
