"""Register with an agent, undo that, and report on it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import Struct

from provevi.home import Home
from provevi.install import files, receipts
from provevi.install.change import Change, unified_diff
from provevi.install.editor import Editor
from provevi.install.json_document import JsonDocument
from provevi.install.receipts import Receipt, RegisteredFile
from provevi.model.plans import Plan, Scope, Telemetry

ATTEMPTS = 5
HIDDEN = "…"


class Registration(Struct, frozen=True, kw_only=True):
    agent: str
    scope: Scope
    path: str
    events: tuple[str, ...]  # Those with a handler of provevi's.
    outdated: tuple[str, ...]  # Of those, the ones with another command, or more than one.
    missing: tuple[str, ...]  # In the plan, but not in the file.
    telemetry: Telemetry


class _Draft:
    """A plan's file as it is now, and an editor that works on a copy in memory."""

    def __init__(self, home: Home, plan: Plan) -> None:
        self.plan = plan
        self.target = files.target(plan.path)
        self.before = files.read(self.target)
        self.document = JsonDocument(self.target, self.before or b"")
        self.committed = files.git_would_commit(self.target)
        self.review = plan.review(self.document.value(), self.committed)
        self.receipt = receipts.load(home, self.target) or Receipt(
            file=RegisteredFile(plan.agent, plan.scope, str(plan.path))
        )
        self.editor = Editor(self.document, plan.hooks, self.receipt)
        self.registered = bool(
            self.editor.handlers() or self.review.ours or self.editor.overrides()
        )


class _Outcome(Struct, frozen=True):
    content: bytes | None
    receipt: Receipt | None
    summary: str
    notes: list[str]


_Edit = Callable[[_Draft], _Outcome]


def prepare_setup(home: Home, plan: Plan) -> Change:
    """Work out what registering would change. Only reads."""
    return _prepare(home, plan, _register)


def prepare_removal(home: Home, plan: Plan) -> Change:
    """Work out what removal would change, whichever events, port and token `setup` used."""
    return _prepare(home, plan, _unregister)


def inspect(home: Home, plan: Plan) -> Registration:
    with files.explained(plan.path):
        draft = _Draft(home, plan)
    commands = {
        event: [draft.document.get(address)["command"] for address in addresses]
        for event, addresses in draft.editor.handlers().items()
    }
    current = [plan.hooks.handler["command"]]
    return Registration(
        agent=plan.agent,
        scope=plan.scope,
        path=str(plan.path),
        events=tuple(commands),
        outdated=tuple(event for event in commands if commands[event] != current),
        missing=tuple(event for event in plan.hooks.events if event not in commands),
        telemetry=draft.review.telemetry,
    )


def _register(draft: _Draft) -> _Outcome:
    plan, review, receipt = draft.plan, draft.review, draft.receipt
    if not draft.registered:  # Then whatever an earlier receipt says of the file is out of date.
        receipt.origin = "blank" if draft.document.is_blank else "document"
        if draft.before is None:
            receipt.origin = "absent"
        receipt.paddings, receipt.overrides = {}, []
    draft.editor.register(review)
    notes = list(review.notes)
    if draft.document.has_comments() and not plan.reads_comments:
        notes.append(
            f"{plan.path} has comments. They are kept, but the agent loads nothing from such a "
            "file, provevi's entries included, until you remove them."
        )
    if draft.committed and plan.scope == "project":
        notes.append(f"{plan.path} names paths on this machine. Have git ignore it.")
    size = _count(len(plan.hooks.events), len(review.wanted) + len(review.overrides))
    summary = f"{'Update to' if draft.registered else 'Add'} {size}"
    return _Outcome(draft.document.content, receipt, summary, notes)


def _unregister(draft: _Draft) -> _Outcome:
    if not draft.registered:
        return _Outcome(draft.before, None, "", [])
    overrides = draft.editor.overrides()
    size = _count(len(draft.editor.handlers()), len(draft.review.ours) + len(overrides))
    notes = [
        f"{'.'.join(o.key)} goes back from {o.written} to {o.displaced or 'its default'}."
        for o in overrides
    ]
    draft.editor.unregister(draft.review)
    content = draft.document.content
    gone = draft.receipt.origin == "absent" and not content.strip()
    return _Outcome(None if gone else content, None, f"Remove {size}", notes)


def _prepare(home: Home, plan: Plan, edit: _Edit) -> Change:
    with files.explained(plan.path):
        draft, outcome = _try(home, plan, edit)
    changed = outcome.content != draft.before
    return Change(
        path=str(plan.path),
        changed=changed,
        summary=outcome.summary if changed else "Nothing to change",
        diff=unified_diff(plan.path, _mask(draft, draft.before), _mask(draft, outcome.content)),
        notes=tuple(outcome.notes),
    ).made_by(lambda home: _commit(home, plan, edit))


def _try(home: Home, plan: Plan, edit: _Edit) -> tuple[_Draft, _Outcome]:
    draft = _Draft(home, plan)
    outcome = edit(draft)
    if outcome.content != draft.before:
        draft.document.value()  # Nothing is saved that doesn't parse.
        files.check_writable(draft.target)
    return draft, outcome


def _commit(home: Home, plan: Plan, edit: _Edit) -> list[str]:
    target = files.target(plan.path)
    with files.explained(plan.path):
        if edit is _unregister and not target.parent.exists():
            receipts.save(home, target, None)
            return []
        made = files.make_folders(target)
        with files.locked(target):
            for _ in range(ATTEMPTS):
                draft, outcome = _try(home, plan, edit)
                draft.receipt.folders = sorted({*draft.receipt.folders, *made})
                if _save(home, target, draft, outcome):
                    files.remove_empty_folders(draft.receipt.folders)
                    return []
    raise files.LeftAlone(plan.path, "another program keeps changing it")


def _save(home: Home, target: Path, draft: _Draft, outcome: _Outcome) -> bool:
    """Write the receipt first and delete it last, so that a crash leaves no edit without one."""
    earlier, saved = receipts.load(home, target), False
    if outcome.receipt:
        receipts.save(home, target, outcome.receipt)
    try:
        saved = outcome.content == draft.before or files.swap(target, draft.before, outcome.content)
    finally:
        if not saved:
            receipts.save(home, target, earlier)
    if saved and not outcome.receipt:
        receipts.save(home, target, None)
    return saved


def _mask(draft: _Draft, content: bytes | None) -> str | None:
    """Hide every value but the plan's own. No pattern could tell which others are secret."""
    if content is None:
        return None
    plan, review = draft.plan, draft.review
    known = [*plan.hooks.handler.values(), *review.wanted.values(), *review.overrides.values()]

    def shown(value: Any) -> Any:
        if value not in known:
            return HIDDEN
        for secret in plan.secrets:
            value = value.replace(secret, HIDDEN) if isinstance(value, str) else value
        return value

    return JsonDocument(draft.target, content).masked(shown)


def _count(hooks: int, settings: int) -> str:
    counts = ((hooks, "hook"), (settings, "setting"))
    return " and ".join(f"{n} {noun}{'' if n == 1 else 's'}" for n, noun in counts if n)
