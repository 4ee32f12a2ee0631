"""Match a commit to the call that made it, and to the edits that it contains."""

import os
import re
from collections import Counter
from collections.abc import Iterator

from provevi.api.blame import git
from provevi.api.blame.git import Revision
from provevi.api.blame.lines import Attribution, Credit
from provevi.api.blame.sources import Change, Source, Sources
from provevi.api.blame.standing import standing
from provevi.database.interface import Word
from provevi.errors import WrongCall
from provevi.index import files
from provevi.index.blame import fit
from provevi.index.blame.calls import Call, Calls, innermost
from provevi.index.selection import FOREVER_MS
from provevi.model.blame import CERTAIN, LIKELY, POSSIBLE
from provevi.model.edits import Commit, Edit, Rewrite

SECOND_MS = 1000  # git rounds its times down to this.
WAIT_MS = 3_600_000  # A call may wait so long for its approval, or for git's hooks.
MOST_CALLS = 50
MOST_FILES = 20  # Of a larger commit, only files with a name that is in the record are read.

_ANNOUNCED = r"\[[^\[\]\n]{1,200} ([0-9a-f]{7,64})\] "


def announcers(calls: Calls, sha: str) -> dict[Call, str]:
    """Return the calls in whose output git says that it made a commit with such a hash."""
    if not re.fullmatch("[0-9a-f]{4,64}", sha):
        return {}
    hits = files.changes_with(calls.db, [[Word(sha[:7], is_start=True)]], MOST_CALLS)
    found = {
        call: printed
        for call in innermost(calls.get(hit.activity for hit in hits))
        if _command(call)
        for printed in re.findall(_ANNOUNCED, call.output)
        if printed.startswith(sha) or sha.startswith(printed)
    }
    if len({printed[:7] for printed in found.values()}) > 1:
        raise WrongCall(f"Several commits start with {sha}: {', '.join(sorted({*found.values()}))}")
    return found


def announced(call: Call) -> Credit:
    return Credit(call, CERTAIN, "It ran git, which printed this commit's hash", is_commit=True)


def makers(calls: Calls, root: str, commit: Revision, edits: list[Credit]) -> Iterator[Credit]:
    sure = announcers(calls, commit.sha)
    yield from map(announced, sure)
    first_edits = {each.call.session: each.call.node.at_ms for each in _latest_first(edits)}
    sources, end_ms = Sources(calls, [root], FOREVER_MS), commit.committed_ms + SECOND_MS
    times = (commit.authored_ms, commit.committed_ms)
    near = [
        (touch.at_ms, touch.activity)
        for touch in files.commits(calls.db)
        if any(-SECOND_MS < at_ms - touch.at_ms < WAIT_MS for at_ms in times)
        or first_edits.get(touch.session, FOREVER_MS) <= touch.at_ms < end_ms
    ]
    near.sort(key=lambda each: min(abs(each[0] - at_ms) for at_ms in times))
    for call in innermost(calls.get(activity for _, activity in near[:MOST_CALLS])):
        if call in sure or call.node.status == "denied" or not (command := _command(call)):
            continue
        has_edits = call.session in first_edits
        is_here = has_edits or sources.is_near(call.whole(command.folder or "."))
        if judged := _judge(call, command.command, commit, is_here, has_edits and not sure):
            yield Credit(call, *judged, is_commit=True)


def _judge(
    call: Call, command: str, commit: Revision, is_here: bool, by_message: bool
) -> tuple[int, str] | None:
    def ran_at(at_ms: int) -> bool:
        return call.node.at_ms - SECOND_MS < at_ms <= (call.node.ended_ms or call.node.at_ms)

    subject = rf"""(^|['"\s]){re.escape(commit.subject)}(['"\n]|\\n|\s*$|\s*[;&])"""
    says_it = bool(commit.subject and re.search(subject, f"{command}\n{call.output}"))
    made_another = bool(re.search(_ANNOUNCED, call.output))
    if call.node.status == "error" and not made_another:
        fits = says_it and ran_at(commit.committed_ms) and "nothing to commit" not in call.output
        return (POSSIBLE, "It has this commit's time and message, but it failed") if fits else None
    if not made_another and ran_at(commit.committed_ms) and (says_it or is_here):
        if not says_it:
            return POSSIBLE, "It made a commit in this repository at that very time"
        sure = CERTAIN if commit.sha[:7] in call.output else LIKELY
        return sure, "It made a commit with this message at that very time"
    if ran_at(commit.authored_ms) and says_it and is_here:
        return LIKELY, "It made this commit's first version, which was amended or rebased since"
    if ran_at(commit.authored_ms) and is_here and commit.authored_ms != commit.committed_ms:
        return POSSIBLE, "It made a commit at this one's author date, perhaps reworded since"
    if says_it and by_message:
        return POSSIBLE, "It made a commit with this message, after edits that this one has"
    return None


def contained(calls: Calls, root: str, commit: Revision) -> tuple[list[Credit], int]:
    """Return the edits in a commit, and how many lines it adds to the files that are read."""
    changes = list(git.changes(root, commit.sha))
    if len(changes) > MOST_FILES:
        changes = [each for each in changes if any(files.named(calls.db, each[:2], True))]
    blobs = git.contents(root, [blob for each in changes for blob in each[2:] if blob])
    credits, total = [], 0
    for change in changes:
        old, new = (fit.lines_in(change.path, blobs.get(blob or "", b"")) for blob in change[2:])
        names = [os.path.join(root, path) for path in (change.path, change.old_path)]
        file = Attribution(calls, names, new, commit.committed_ms + SECOND_MS)
        added = set(range(len(new))) - fit.kept(old, new).keys()
        total += len(added)
        credits += file.credits(added)
        gone = fit.removed(old, new)
        for each in reversed(file.changes):
            why = _removal(each, change, gone)
            if why and file.sources.is_related(each) and (made := standing(each)):
                credits.append(Credit(each.call, min(LIKELY, made[0], each.source.ceiling), why))
    return credits, total


def _removal(each: Change, change: git.Change, gone: Counter[str]) -> str | None:
    """Lines that an edit explains are taken out of `gone`."""
    edit = each.action
    if not isinstance(edit, Edit) or each.source.ceiling == POSSIBLE:
        return None
    if edit.new is None:
        return None if change.blob else f"It deleted {change.path}, as the commit does"
    if edit.moved_to and change.path != change.old_path:
        return f"It moved {change.old_path}, as the commit does"
    taken = fit.removed(fit.lines_of(edit.old), fit.lines_of(edit.new))
    if sum(map(fit.weight, taken)) < fit.SLIGHT or not taken <= gone or not standing(each):
        return None
    gone -= taken
    return f"It took out lines that the commit takes out of {change.path}"


def preceding(calls: Calls, maker: Call) -> Iterator[Credit]:
    """Without the repository, all that can be said is what was edited since the last commit."""
    end_ms = maker.node.at_ms
    earlier = [each.at_ms for each in files.commits(calls.db) if each.session == maker.session]
    start_ms = max((at_ms + 1 for at_ms in earlier if at_ms < end_ms - SECOND_MS), default=0)
    for call in innermost(calls.between(maker.session, start_ms, end_ms)):
        changes = (each for each in call.actions if isinstance(each, Edit | Rewrite))
        if any(standing(Change(call, each, each.path, Source(CERTAIN))) for each in changes):
            yield Credit(call, POSSIBLE, "It changed a file since the session last committed")


def _command(call: Call) -> Commit | None:
    return next((action for action in call.actions if isinstance(action, Commit)), None)


def _latest_first(credits: list[Credit]) -> list[Credit]:
    return sorted(credits, key=lambda credit: -credit.call.node.at_ms)
