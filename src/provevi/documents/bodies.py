"""What an activity shows when it is opened, as blocks for the template."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from markupsafe import Markup

from provevi.documents import calls, diffs, highlighting, labels, prose
from provevi.model.facts import Field
from provevi.model.transcripts import Texts
from provevi.model.views import Activity

SHORT = 100  # An argument of one line and up to this length stands beside its name.
CONTEXT = 3  # Unchanged lines that show beside a change. Longer stretches are folded.
COMMANDS = ("command", "cmd")
PROSE = ("prompt", "plan", "message")


class Block(NamedTuple):
    form: Literal["value", "code", "prose", "diff"]
    label: str
    html: Markup
    field: Field
    is_clipped: bool = False


class Clipper(NamedTuple):
    """Keeps a text's start, and the first of `words` if that comes later."""

    room: int | None = None
    words: Sequence[str] = ()

    def clip(self, text: str) -> tuple[str, bool]:
        if self.room is None or len(text) <= self.room:
            return text, False
        kept, half = text[: self.room], self.room // 2
        for word in self.words:
            found = re.search(re.escape(word), text, re.IGNORECASE)
            if found and found.end() > self.room:
                start = found.start() - half // 4
                return f"{kept[:half]}\n\n…\n\n{text[max(half, start) :][:half]}", True
        return kept, True

    def prose(self, field: Field, text: str, label: str = "") -> Block:
        kept, is_clipped = self.clip(text)
        return Block("prose", label, prose.render(kept), field, is_clipped)

    def code(self, field: Field, text: str, label: str, language: str = "") -> Block:
        kept, is_clipped = self.clip(text)
        html = highlighting.block(labels.visible(kept).strip("\n"), language)
        return Block("code", label, html, field, is_clipped)


def blocks(agent: str, activity: Activity, texts: Texts, clipper: Clipper) -> Iterator[Block]:
    if text := texts.get("prompt"):
        yield clipper.code("prompt", text, "")
    edits = calls.diffs_of(agent, activity, texts)
    if edits:
        yield from _diffs(edits, clipper.room)
    elif text := texts.get("input"):
        yield from _arguments(text, clipper)
    if text := texts.get("thinking"):
        yield clipper.prose("thinking", text)
    if text := texts.get("answer"):
        yield clipper.prose("answer", text)
    if text := texts.get("output"):
        # A call that names only a file has most likely read it.
        is_read = not edits and activity.status == "ok" and " " not in (activity.summary or " ")
        language = highlighting.language_of(activity.summary or "") if is_read else ""
        yield clipper.code("output", text, "output", language)


def _arguments(input: str, clipper: Clipper) -> Iterator[Block]:
    found = labels.arguments(input)
    if clipper.room:
        long = sum(len(text) > clipper.room // labels.MOST_ARGUMENTS for _, text, _ in found)
        clipper = clipper._replace(room=clipper.room // max(long, 1))
    for name, text, is_json in found:
        name = name[:SHORT]
        if name in COMMANDS and not is_json:
            yield clipper.code("input", text, name, "bash")
        elif len(text) <= SHORT and "\n" not in text:
            yield Block("value", name, Markup.escape(labels.visible(text)), "input")
        elif name in PROSE and not is_json:
            yield clipper.prose("input", text, name)
        else:
            yield clipper.code("input", text, name, "json" if is_json else "")


def _diffs(edits: list[calls.Diff], room: int | None) -> Iterator[Block]:
    for diff in edits:
        shown = diff.lines
        if room is not None:
            shown = []
            for line in diff.lines:
                if room <= 0:
                    break
                shown.append(line._replace(text=line.text[:room]))
                room -= len(line.text) + 10
            room -= 100
        is_last = room is not None and room <= 0
        label = f"{diff.edit.path} ({diff.note})" if diff.note else diff.edit.path
        html = _lines(shown, highlighting.language_of(diff.edit.path))
        is_clipped = shown != diff.lines or (is_last and diff is not edits[-1])
        yield Block("diff", label, html, "input", is_clipped)
        if is_last:
            return


def _lines(lines: list[diffs.Line], language: str) -> Markup:
    def side(without: str) -> Iterator[list[highlighting.Token]]:
        text = "\n".join(line.text for line in lines if line.sign != without)
        return iter(highlighting.by_line(text, language))

    old, new, marks = side("+"), side("-"), diffs.changed_words(lines)
    pieces = []
    for at, line in enumerate(lines):
        tokens = next(old if line.sign == "-" else new)
        if line.sign == " ":
            next(old)
        tag = {"-": "del", "+": "ins", " ": "span"}[line.sign]
        pieces.append(f"<{tag}>{highlighting.markup(tokens, marks.get(at, ()))}\n</{tag}>")
    for run in re.finditer(" +", "".join(line.sign for line in lines)):
        start = run.start() and run.start() + CONTEXT
        end = run.end() if run.end() == len(lines) else run.end() - CONTEXT
        if end - start > CONTEXT:
            summary = f"<summary>{end - start:,} unchanged lines</summary>"
            pieces[start] = f'<details class="unchanged">{summary}{pieces[start]}'
            pieces[end - 1] += "</details>"
    return Markup("".join(pieces))
