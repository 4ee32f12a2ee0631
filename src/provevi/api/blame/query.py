"""Check the question, gather the credits, and rank them as matches."""

import os
import re
from collections.abc import Iterator
from itertools import groupby

from provevi.api.blame import git
from provevi.api.blame.lines import Attribution, Credit
from provevi.api.blame.standing import standing
from provevi.api.store import EVERYTHING, Store, query
from provevi.errors import NotFound, ProveviError, TooLarge, WrongCall
from provevi.index.blame.calls import Call, Calls, sessions_with, texts_of
from provevi.index.blame.fit import lines_in
from provevi.index.selection import to_time
from provevi.limits import BLAMED_BYTES, MIB
from provevi.model.blame import CONFIDENCES, POSSIBLE, Blame, Lines, Match
from provevi.model.edits import Rewrite
from provevi.model.views import Filters
from provevi.model.wording import count

LONGEST_NAME = 4096


@query
def blame(
    store: Store,
    file: str | os.PathLike[str] | None = None,
    line: int | None = None,
    last_line: int | None = None,
    *,
    commit: str | None = None,
    repository: str | os.PathLike[str] | None = None,
    filters: Filters = EVERYTHING,
    limit: int = 50,
) -> Blame:
    """Ask about a file, its lines from `line` to `last_line`, or a commit.

    `repository` is where to look for the commit or a relative file, in place of this folder.
    """
    if bool(file) == bool(commit):
        raise WrongCall("Name either a file or a commit.")
    if (commit and line is not None) or (line is None and last_line is not None):
        raise WrongCall("A line needs a file, and a last line needs a first.")
    if limit < 1:
        raise WrongCall(f"A limit must be 1 or more, and not {limit}.")
    folder = os.path.abspath(os.path.expanduser(repository or "."))
    for name in (os.fspath(file or ""), commit or "", folder):
        if len(name) > LONGEST_NAME or re.search("[\0\n\ud800-\udfff]", name):
            raise WrongCall("A name is too long, isn't UTF-8, or holds a line end or a NUL.")
    if not os.path.isdir(folder):
        raise NotFound(f"There is no folder {folder}.")
    calls = Calls(store.index)
    if commit:
        answer, credits = _commit(calls, folder, commit)
    else:
        path = os.path.abspath(os.path.join(folder, os.path.expanduser(file or "")))
        answer, credits = _file(calls, path, line, last_line)
    answer.unmatched = answer.lines - len(
        {(each.file, each.line) for each in credits if each.line is not None}
    )
    if not credits:
        what = "made this commit or its changes" if commit else "wrote this"
        answer.notes.insert(0, f"No recorded call {what}.")
    groups = _grouped(credits)
    chosen = _filtered(store, filters, groups)
    if hidden := len(groups) - len(chosen):
        answer.notes.append(f"The filters leave out {count(hidden, 'match', 'matches')}.")
    answer.matches, answer.more = list(_matches(calls, chosen[:limit])), len(chosen) > limit
    return answer


def _file(
    calls: Calls, path: str, first: int | None, last: int | None
) -> tuple[Blame, list[Credit]]:
    exists = os.path.exists(path)
    lines = lines_in(path, _read(path)) if exists else []
    asked = range(len(lines))
    if first is not None:
        last = first if last is None else last
        if not 1 <= first <= last:
            raise WrongCall("Lines count from 1, and a range can't end before it starts.")
        if exists and first > len(lines):
            raise WrongCall(f"{path} has no line {first}.")
        asked = asked[first - 1 : last]
    file = Attribution(calls, [path], lines)
    credits = file.credits(asked)
    answer = Blame(matches=[], file=path, lines=len(asked))
    credited = {credit.call for credit in credits}
    others = [
        change
        for change in file.changes
        if change.call not in credited and not (change.source.is_foreign and exists)
        if file.sources.is_related(change)
    ]
    if not exists:
        if not others:
            raise NotFound(f"There is no file {path}, and no recorded call changed one.")
        answer.notes.append("The file isn't there, so its lines can't be followed.")
    unseen = [each for each in others if not lines or isinstance(each.action, Rewrite)]
    if first is None or not exists:
        why = "It writes to the file" + ", but the record doesn't show which lines" * bool(lines)
        credits += [
            Credit(each.call, POSSIBLE, ". ".join(filter(None, (why, each.source.why))))
            for each in unseen
            if standing(each)
        ]
    elif not credits and (writers := {each.call for each in unseen if standing(each)}):
        answer.notes.append(
            f"{count(len(writers), 'call')} wrote to the file in a way that the record doesn't "
            "show. Ask about the whole file to see which."
        )
    return answer, credits


def _read(path: str) -> bytes:
    if not os.path.isfile(path):
        raise WrongCall(f"{path} isn't a regular file.")
    try:
        with open(path, "rb") as file:
            data = file.read(BLAMED_BYTES + 1)
    except OSError as error:
        raise ProveviError(f"Can't read {path}: {error.strerror}.") from None
    if len(data) > BLAMED_BYTES:
        raise TooLarge(f"{path} is over {BLAMED_BYTES // MIB} MiB, the most that blame reads.")
    return data


def _commit(calls: Calls, folder: str, name: str) -> tuple[Blame, list[Credit]]:
    from provevi.api.blame import commits

    def read(folder: str) -> tuple[Blame, list[Credit]]:
        if not (root := git.root_of(os.path.realpath(folder))):
            raise git.Unavailable(f"{folder} isn't in a git repository")
        commit = git.revision(root, name)
        edits, lines = commits.contained(calls, root, commit)
        makers = list(commits.makers(calls, root, commit, edits))
        notes = ["No recorded call made the commit itself."] if edits and not makers else []
        return Blame(matches=[], commit=commit.sha, lines=lines, notes=notes), makers + edits

    try:
        return read(folder)
    except git.Unavailable as error:
        obstacle = error
    if not (makers := commits.announcers(calls, name.lower())):
        raise NotFound(f"No recorded call printed the commit {name}, and {obstacle}.")
    try:
        return read(next((call.project for call in makers if call.project), folder))
    except git.Unavailable:
        note = f"What the commit contains is unknown, as {obstacle}."
    edits = [credit for call in makers for credit in commits.preceding(calls, call)]
    answer = Blame(matches=[], commit=max(name, *makers.values(), key=len), notes=[note])
    return answer, [*map(commits.announced, makers), *edits]


def _grouped(credits: list[Credit]) -> list[list[Credit]]:
    """Return each call's credits, its best first: commits, then by confidence, then the latest."""
    groups: dict[Call, list[Credit]] = {}
    for credit in sorted(credits, key=lambda each: (not each.is_commit, -each.confidence)):
        groups.setdefault(credit.call, []).append(credit)
    return sorted(
        groups.values(),
        key=lambda group: (group[0].is_commit, group[0].confidence, group[0].call.node.order()),
        reverse=True,
    )


def _filtered(store: Store, filters: Filters, groups: list[list[Credit]]) -> list[list[Credit]]:
    """Filters apply last, or a call would get the lines of one that they hide."""
    if filters == EVERYTHING:
        return groups
    chosen = store.select(filters)
    sessions = set(chosen.sessions)
    if chosen.model:
        sessions &= sessions_with(store.index, chosen.model)
    return [
        group
        for group in groups
        if group[0].call.session in sessions
        and chosen.since_ms <= group[0].call.node.at_ms < chosen.until_ms
    ]


def _matches(calls: Calls, groups: list[list[Credit]]) -> Iterator[Match]:
    turns = [calls.prompt_of(group[0].call) for group in groups]
    distinct = {turn.id: turn for turn in turns if turn}
    prompts = dict(
        zip(distinct, texts_of(calls.index, [*distinct.values()], "prompt"), strict=True)
    )
    for group, turn in zip(groups, turns, strict=True):
        best, call = group[0], group[0].call
        yield Match(
            session=call.node.owner,
            activity=f"{call.node.id:016x}",
            prompt=(prompts[turn.id] or turn.fact.summary) if turn else None,
            turn=f"{turn.id:016x}" if turn else None,
            agent=call.agent,
            project=call.project,
            tool=call.tool,
            summary=call.node.fact.summary,
            at=to_time(call.node.at_ms),
            role="commit" if best.is_commit else "edit",
            confidence=CONFIDENCES[best.confidence],
            why=f"{best.why}.",
            lines=list(_stretches(group)),
        )


def _stretches(credits: list[Credit]) -> Iterator[Lines]:
    lines = sorted((each.file, each.line, each.text) for each in credits if each.line is not None)
    for (file, _), run in groupby(
        enumerate(lines), lambda pair: (pair[1][0], pair[1][1] - pair[0])
    ):
        found = [each for _, each in run]
        text = [each[2] for each in found]
        yield Lines(file=file, first=found[0][1] + 1, last=found[-1][1] + 1, text=text)
