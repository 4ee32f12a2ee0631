"""Register with an agent, undo that, and report on it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from provevi.home import Home
from provevi.install import files, preview
from provevi.install.change import Proposal
from provevi.install.document import spell
from provevi.install.draft import Draft
from provevi.install.receipts import RegisteredFile
from provevi.model.plans import Daemon, Obstacle, Plan, Review, Revision, Scope, Telemetry, table

ATTEMPTS = 5
RESTART = "The agent's daemon still has the telemetry settings that it started with."


class Registration(Struct, frozen=True, kw_only=True):
    agent: str
    scope: Scope
    path: str  # The file with the hooks, or else with provevi's settings.
    present: bool  # Whether any of its files holds something of provevi's.
    commands: tuple[str, ...]  # What its handlers run.
    events: tuple[str, ...]  # Those with a handler of provevi's.
    outdated: tuple[str, ...]  # Of those, the ones with another command, or more than one.
    missing: tuple[str, ...]  # In the plans, but not in the files.
    strict: bool  # Whether any of its handlers is.
    telemetry: Telemetry
    obstacles: tuple[Obstacle, ...]
    chosen: bool = False  # The user has named its file.


class _Outcome(NamedTuple):
    draft: Draft
    review: Review
    summary: str
    notes: list[str]


_Edit = Callable[[Draft, Review, dict[Path, Revision]], _Outcome]


def prepare_setup(home: Home, plans: Sequence[Plan]) -> Proposal:
    """Work out what registering would change. Only reads."""
    return _prepare(home, plans, _register)


def prepare_removal(home: Home, plans: Sequence[Plan]) -> Proposal:
    """Work out what removal would change, whichever events, port and token `setup` used."""
    return _prepare(home, plans, _unregister)


@contextmanager
def unless_unrelated(plans: Sequence[Plan]) -> Iterator[None]:
    """Pass over a broken file, such as a stranger's project's, if provevi has no part in it."""
    try:
        yield
    except files.LeftAlone:
        if any(files.may_mention(plan.path, b"provevi") for plan in plans if plan.holds_hooks):
            raise


def inspect(home: Home, plans: Sequence[Plan]) -> Registration:
    looks = _look(home, plans)
    holders = [draft for draft, review in looks if draft.holds_ours(review)]
    found = [(draft.plan.hooks, handler) for draft in holders for handler in draft.handlers]
    events = Counter(handler.event for _, handler in found)
    outdated = {
        event: None
        for hooks, (event, _, _, fields, _) in found
        if events[event] > 1 or fields["command"] != hooks.handler_for(event)["command"]
    }
    # Any other field, such as `async`, may keep a strict hook from blocking.
    strict = [(hooks, handler) for hooks, handler in found if handler.is_strict]
    outdated |= {h.event: None for hooks, h in strict if h.fields != hooks.handler_for(h.event)}
    outdated |= {e: None for hooks, _ in strict for e in hooks.guarded if e not in events}
    wanted = [event for plan in plans if plan.holds_hooks for event in plan.hooks.events]
    obstacles = [obstacle for _, review in looks for obstacle in review.obstacles]
    obstacles += [
        Obstacle(str(draft.plan.path), RESTART, review.daemon.restart)
        for draft, review in looks
        if review.daemon and review.daemon.identity == draft.receipt.stale_daemon
    ]
    states = (review.telemetry for _, review in looks if review.telemetry != "unavailable")
    files_first = [draft.plan for draft in sorted(holders, key=lambda draft: not draft.handlers)]
    return Registration(
        agent=plans[0].agent,
        scope=plans[0].scope,
        path=str([*files_first, *plans][0].path),
        present=bool(holders),
        commands=tuple({handler.fields["command"]: None for _, handler in found}),
        events=tuple(events),
        outdated=tuple(outdated),
        missing=tuple(event for event in wanted if event not in events),
        strict=bool(strict),
        telemetry=next(states, "unavailable"),
        obstacles=tuple(obstacles),
        chosen=plans[0].chosen,
    )


def _look(home: Home, plans: Sequence[Plan]) -> list[tuple[Draft, Review]]:
    """Review each file as it is."""
    looks, hook_files = [], {}
    for plan in plans:
        with files.explained(plan.path):
            draft = Draft(home, plan, plans[0])
        if plan.holds_hooks:
            hook_files[plan.path] = Revision(draft.settings, draft.settings)
        looks.append((draft, draft.review(dict(hook_files))))
    return looks


def _register(draft: Draft, found: Review, hook_files: dict[Path, Revision]) -> _Outcome:
    plan, registered = draft.plan, draft.holds_ours(found)
    if not registered:  # Then whatever an earlier receipt says of the file is out of date.
        draft.start_receipt()
    handlers = plan.hooks.handlers if plan.holds_hooks else {}
    if plan.holds_hooks:
        draft.editor.set_handlers(plan.hooks, handlers)
        hook_files[plan.path] = Revision(draft.settings, draft.document.value())
    review = draft.review(hook_files)
    draft.editor.register(review)
    notes = list(review.notes)
    if draft.committed and plan.scope == "project" and handlers:
        notes.append(f"{plan.path} names paths on this machine. Have git ignore it.")
    keys = [*review.wanted, *review.leading, *review.overrides]
    if size := preview.contents(plan, len(handlers), keys):
        return _Outcome(draft, review, f"{'Update to' if registered else 'Add'} {size}", notes)
    return _Outcome(draft, review, _removal(draft, review), notes)


def _unregister(draft: Draft, _: Review, hook_files: dict[Path, Revision]) -> _Outcome:
    plan = draft.plan
    if plan.holds_hooks:
        draft.editor.set_handlers(plan.hooks, {})
        hook_files[plan.path] = Revision(draft.settings, draft.document.value())
    review = draft.review(hook_files)
    draft.editor.unregister(review)
    notes = [
        f"{spell(o.key)} goes back from {o.written} to {o.displaced or 'its default'}."
        for o in draft.overrides
        if o.key not in review.ours
    ]
    return _Outcome(draft, review, _removal(draft, review), notes)


def _removal(draft: Draft, review: Review) -> str:
    keys = [*review.ours, *(override.key for override in draft.overrides)]
    size = preview.contents(draft.plan, len({found.event for found in draft.handlers}), keys)
    return f"Remove {size}" if size else "Keep your own hooks as they were"


def _prepare(home: Home, plans: Sequence[Plan], edit: _Edit) -> Proposal:
    changes = [preview.describe(*outcome) for outcome in _try(home, plans, edit)]
    shown = [change for change in changes if change.changed or change.notes] or changes[:1]
    return Proposal(shown, lambda: _commit(home, plans, edit))


def _try(home: Home, plans: Sequence[Plan], edit: _Edit) -> list[_Outcome]:
    outcomes = []
    hook_files: dict[Path, Revision] = {}
    for draft, found in _look(home, plans):
        outcome = edit(draft, found, hook_files)
        if draft.after != draft.before:
            draft.editor.finish()
            draft.document.value()  # Nothing is saved that doesn't parse.
            with files.explained(draft.plan.path):
                files.check_writable(draft.target)
        if outcome.review.carried:
            outcome.notes.append("Your own hooks move up, and whether each is trusted moves too.")
        outcomes.append(outcome)
    return outcomes


def _commit(home: Home, plans: Sequence[Plan], edit: _Edit) -> list[str]:
    with files.explained(plans[0].path), ExitStack() as stack:
        drafts = [outcome.draft for outcome in _try(home, plans, edit)]
        made = [
            folder
            for draft in drafts
            if draft.after is not None
            for folder in files.make_folders(draft.target, draft.public)
        ]
        stack.callback(files.remove_empty_folders, made)
        targets = {draft.target.parent: draft.target for draft in drafts}
        for folder in sorted(filter(Path.exists, targets)):
            stack.enter_context(files.locked(targets[folder]))
        for _ in range(ATTEMPTS):
            outcomes = _try(home, plans, edit)
            daemons = [daemon for outcome in outcomes if (daemon := _stale_daemon(outcome))]
            drafts = [outcome.draft for outcome in outcomes]
            first = drafts[0].receipt
            first.folders = sorted({*first.folders, *made})
            paths = [str(plan.path) for plan in plans]
            first.file = RegisteredFile(
                plans[0].agent, plans[0].scope, paths[0], tuple(paths[1:]), plans[0].chosen
            )
            if _save(drafts, keep_receipts=edit is _register):
                files.remove_empty_folders(first.folders)
                return [f"{RESTART} When it is idle, run `{each.restart}`." for each in daemons]
    raise files.LeftAlone(plans[0].path, "another program keeps changing it")


def _stale_daemon(outcome: _Outcome) -> Daemon | None:
    """Note in the receipt a daemon that misses this edit, or an earlier one."""
    draft, daemon = outcome.draft, outcome.review.daemon
    if daemon is None:
        return None
    key = daemon.reads_once
    if table(draft.settings, *key) != table(draft.document.value(), *key):
        draft.receipt.stale_daemon = daemon.identity
    return daemon if draft.receipt.stale_daemon == daemon.identity else None


def _save(drafts: list[Draft], keep_receipts: bool) -> bool:
    """Write every file or none. A crash leaves no edit without its receipt."""
    with ExitStack() as undo:
        for draft in drafts:
            undo.callback(draft.restore_receipt)
            if keep_receipts:
                draft.save_receipt(draft.receipt)
            if not draft.write():
                return False
            undo.callback(draft.unwrite)
        undo.pop_all()
    for draft in () if keep_receipts else drafts:
        draft.save_receipt(None)
    return True
