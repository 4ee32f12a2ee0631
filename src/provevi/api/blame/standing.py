"""Whether a change was really made, and whether its text is new and stayed."""

from collections.abc import Iterable

from provevi.agents import edits
from provevi.api.blame.sources import Change
from provevi.index.blame import fit
from provevi.model.blame import CERTAIN, LIKELY, POSSIBLE
from provevi.model.edits import Edit


def standing(change: Change) -> tuple[int, str] | None:
    """Return how sure it is that a change was made, or None if it wasn't."""
    call, action = change.call, change.action
    by_tool = action.via == "tool" if isinstance(action, Edit) else not action.command
    status = call.node.status
    if status == "denied" or (by_tool and status in ("error", "interrupted")):
        return None
    if isinstance(action, Edit) and edits.failed_inside(call.agent, lambda: call.output):
        return None
    if status == "unfinished":
        if by_tool and call.would_show_success:
            return None
        return POSSIBLE, "How the call ended isn't recorded"
    if by_tool:
        return CERTAIN, ""
    name = action.path.rpartition("/")[2]
    if any(f"{name}: {why}" in call.output for why in ("Permission", "No such", "Read-only")):
        return None
    if status != "ok":
        return POSSIBLE, "The command failed, perhaps before it wrote"
    return LIKELY, "That is read from its command" if isinstance(action, Edit) else ""


class Removals:
    """The lines that each of a file's changes took out."""

    def __init__(self, changes: Iterable[Change]) -> None:
        self._by_line: dict[str, list[tuple[Change, set[str]]]] = {}
        for call, change in {change.call: change for change in changes}.items():
            for edit in call.actions:  # Also to other files, from which it may move lines.
                if isinstance(edit, Edit) and edit.old:
                    gone = _keys(edit.old) - _keys(edit.new)
                    removal = change._replace(action=edit, path=call.whole(edit.path)), gone
                    for key in gone:
                        self._by_line.setdefault(key, []).append(removal)

    def doubt(self, change: Change) -> str | None:
        """Return why an edit may not be the writer, if another took out all that it adds."""
        if not isinstance(edit := change.action, Edit) or not self._by_line:
            return None
        added = {key for key in _keys(edit.new) - _keys(edit.old) if fit.weight(key) >= fit.TELLING}
        for other, gone in self._by_line.get(max(added), ()) if added else ():
            is_same_file = other.path == change.path or other.call is change.call
            if not (is_same_file and added <= gone and standing(other)):
                continue
            if other.call.node.order() > change.call.node.order():
                return "It wrote such text, but a later call took that out"
            if other.call.session == change.call.session:
                return "It only moved this, or put it back"
        return None


def _keys(text: str | None) -> set[str]:
    return set(map(str.strip, fit.lines_of(text)))
