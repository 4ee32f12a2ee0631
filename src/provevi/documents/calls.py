"""What a tool call was asked to do: edits, or else its arguments."""

from typing import NamedTuple

from provevi.agents import edits
from provevi.documents import diffs
from provevi.model.edits import Edit
from provevi.model.transcripts import Texts
from provevi.model.views import Activity


class Diff(NamedTuple):
    edit: Edit
    lines: list[diffs.Line]

    @property
    def added(self) -> int:
        return sum(line.sign == "+" for line in self.lines)

    @property
    def removed(self) -> int:
        return sum(line.sign == "-" for line in self.lines)

    @property
    def note(self) -> str:
        if self.edit.moved_to:
            return f"moved to {self.edit.moved_to}"
        return "deleted" if self.edit.new is None else "written" if self.edit.old is None else ""


def diffs_of(agent: str, activity: Activity, texts: Texts) -> list[Diff]:
    if activity.kind != "tool_call" or "input" not in texts:
        return []
    found = edits.of_call(agent, activity.name, texts["input"])
    return [Diff(edit, diffs.lines(edit)) for edit in found]


def paths(found: list[Diff]) -> list[str]:
    return list(dict.fromkeys(diff.edit.path for diff in found))
