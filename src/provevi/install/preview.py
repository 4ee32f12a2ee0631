"""Say what an edit does to a file, without showing any of the user's values."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from provevi.install.change import Change, unified_diff
from provevi.install.draft import Draft, open_document
from provevi.model.plans import Key, Plan, Review
from provevi.model.wording import count

HIDDEN = "…"


def describe(draft: Draft, review: Review, summary: str, notes: Sequence[str]) -> Change:
    changed = draft.after != draft.before
    texts = (_mask(draft.plan, review, content) for content in (draft.before, draft.after))
    return Change(
        path=str(draft.plan.path),
        changed=changed,
        summary=summary if changed else "Nothing to change",
        diff=unified_diff(draft.plan.path, *texts) if changed else "",
        notes=tuple(notes),
    )


def contents(plan: Plan, hooks: int, keys: Iterable[Key]) -> str:
    """Count hooks, trusted hooks and settings. A list of provevi's items is one setting."""
    settings, trusted, at = set(), set(), plan.trust_at
    for key in keys:
        if at and key[: len(at)] == at:
            trusted.add(key[len(at)])
        else:
            settings.add(tuple(name for name in key if isinstance(name, str)))
    parts = [
        hooks and count(hooks, "hook"),
        settings and count(len(settings), "setting"),
        trusted and f"trust in provevi's {count(len(trusted), 'hook')}",
    ]
    return " and ".join(part for part in parts if isinstance(part, str))


def _mask(plan: Plan, review: Review, content: bytes | None) -> str | None:
    """Hide every value but the plan's own. No pattern could tell which others are secret."""
    if content is None:
        return None
    known = list(_leaves([plan.hooks.handlers, review.wanted, review.leading, review.overrides]))

    def shown(value: Any) -> Any:
        if value not in known:
            return HIDDEN
        for secret in plan.secrets:
            value = value.replace(secret, HIDDEN) if isinstance(value, str) else value
        return value

    return open_document(plan.path, content).masked(shown)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(inner)
    else:
        yield value
