"""Decide how each activity of a part is drawn, and gather the agent's steps into runs."""

from collections import Counter
from itertools import groupby
from typing import Literal, NamedTuple

from provevi.documents import calls, labels
from provevi.documents.outline import Outline, Part
from provevi.model import wording
from provevi.model.facts import summarise
from provevi.model.transcripts import Texts
from provevi.model.views import Activity

Form = Literal[
    "prompt",
    "reply",
    "subagent",
    "compaction",
    "turn",  # One that no person began with a prompt: a command, or a notice.
    "alert",  # An event or a model call that went wrong.
    "tool",
    "thought",
    "silent",  # A model call that only called tools. Its tokens stand beside the first.
    "quiet",
]
STEPS = ("tool", "thought", "silent", "quiet")
ALERTS = ("error", "warning", "interrupt", "rewind")  # Words in the names of events.


class Row(NamedTuple):
    form: Form
    activity: Activity
    texts: Texts
    name: str
    gist: str
    added: int = 0
    removed: int = 0
    is_nested: bool = False


class Group(NamedTuple):
    rows: list[Row]
    is_run: bool

    @property
    def tools(self) -> list[Row]:
        """Those that the model issued, as in a session's totals."""
        return [row for row in self.rows if row.form == "tool" and not row.is_nested]

    @property
    def tally(self) -> str:
        names = Counter(row.name for row in self.tools).most_common(5)
        return ", ".join(name if times == 1 else f"{name} ×{times}" for name, times in names)

    @property
    def failures(self) -> int:
        return sum(row.activity.status in ("error", "denied") for row in self.tools)


def groups(outline: Outline, part: Part) -> list[Group]:
    texts = outline.transcript.read(part.activities)
    following = [*part.activities[1:], None]
    rows = [_row(outline, *each) for each in zip(part.activities, texts, following, strict=True)]
    return [Group(list(run), is_run) for is_run, run in groupby(rows, lambda r: r.form in STEPS)]


def _row(outline: Outline, activity: Activity, texts: Texts, following: Activity | None) -> Row:
    session = outline.transcript.session
    is_side_call, name = activity.id in outline.transcript.side_calls, labels.name(activity)
    form = "quiet" if is_side_call else _form(activity, texts, following)
    gist = labels.gist(activity, session.project, texts.get("input"))
    if form == "thought":
        name, gist = "Thinking", first_words(texts["thinking"])
    elif form == "subagent":
        gist = first_words(gist)
    elif is_side_call:
        name, gist = "Side call", f"{activity.details.get('purpose', '')} · {name}".strip(" ·")
    elif form == "compaction" and isinstance(size := activity.details.get("tokens_before"), int):
        gist = f"{gist} · from {wording.compact(size)} tokens".strip(" ·")
    if edits := calls.diffs_of(session.agent, activity, texts):
        gist = ", ".join(labels.short_path(path, session.project) for path in calls.paths(edits))
    parent = outline.parent(activity)
    return Row(
        form,
        activity,
        texts,
        name,
        summarise(gist),
        sum(diff.added for diff in edits),
        sum(diff.removed for diff in edits),
        is_nested=bool(parent and parent.kind == "tool_call"),
    )


def first_words(text: str) -> str:
    return summarise(text[:1000].replace("**", ""))


def _form(activity: Activity, texts: Texts, following: Activity | None) -> Form:
    if activity.kind == "turn":
        return "prompt" if labels.is_prompt(activity) else "turn"
    if activity.kind in ("subagent", "tool_call"):
        return "subagent" if activity.kind == "subagent" else "tool"
    went_wrong = activity.status in ("error", "denied", "interrupted")
    if activity.kind == "event":
        if labels.is_compaction(activity):
            return "compaction"
        is_alert = activity.status == "error" or any(word in activity.name for word in ALERTS)
        return "alert" if is_alert else "turn" if "answer" in texts else "quiet"
    if texts.get("answer", "").strip():
        return "reply"
    if texts.get("thinking", "").strip():
        return "thought"
    if went_wrong:
        return "alert"
    leads = following and following.kind == "tool_call" and activity.status == "ok"
    return "silent" if leads and not activity.replaced_at else "quiet"
