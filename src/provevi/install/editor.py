"""Put a plan into a document and take it out again, noting in a receipt what can't be seen."""

from collections.abc import Mapping
from typing import Any

from provevi.install.document import Document
from provevi.install.receipts import Override, Receipt
from provevi.model.plans import Handler, Hooks, Key, Review, Settings, table


class Editor:
    def __init__(self, document: Document, receipt: Receipt) -> None:
        self._document = document
        self._receipt = receipt

    def handlers(self, hooks: Hooks) -> list[Handler]:
        """Find provevi's."""
        for event in table(self._document.get(hooks.at)):
            self._document.spelling((*hooks.at, event))  # Refuses an event that is set twice.
        return [found for found in hooks.find(self._document.value()) if found.ours]

    def overrides(self) -> list[Override]:
        """Those that are still in force. A value that was changed since is the user's."""
        return [o for o in self._receipt.overrides if self._document.get(o.key) == o.written]

    def set_handlers(self, hooks: Hooks, wanted: Mapping[str, Settings]) -> None:
        """Update a handler where it stands, and add one after the user's."""
        present, before = self.handlers(hooks), self._document.value()
        first = {found.event: found for found in reversed(present)}
        # Additions come first, so that a table that stays is never seen empty and pruned.
        for event, handler in wanted.items():
            if event not in first:
                entries = table(before, *hooks.at).get(event)
                end = len(entries) if isinstance(entries, list) else 0
                self._add((*hooks.at, event, end), hooks.entry_for(event, handler))
            elif first[event].fields != handler:
                self._document.replace(first[event].key, handler)
        for found in reversed(present):
            if found.event not in wanted or found is not first[found.event]:
                second = (*found.key[:-1], 1)
                alone = hooks.group_for(found.event) and self._document.spelling(second) is None
                self._remove(found.key[:-2] if alone else found.key)

    def register(self, review: Review) -> None:
        displaced = {override.key: override.displaced for override in self.overrides()}
        for key, value in review.wanted.items():
            self._set(key, value)
        for key, items in review.leading.items():
            for position, item in enumerate(items):
                self._add((*key, position), item)
        for key, value in review.overrides.items():
            original = None if key in review.ours else self._document.spelling(key)
            self._forget(key)
            self._receipt.overrides.append(Override(key, value, displaced.get(key, original)))
            self._set(key, value)
        for key in review.ours:
            if key not in review.wanted and key not in review.overrides:
                self._restore(key, displaced.get(key))
        self._carry(review)

    def unregister(self, review: Review) -> None:
        displaced = {override.key: override.displaced for override in self.overrides()}
        for key, spelling in (dict.fromkeys(review.ours) | displaced).items():
            self._restore(key, spelling)
        self._carry(review)

    def finish(self) -> None:
        """Leave no empty document in a file that had none."""
        if self._receipt.origin != "document" and self._is_bare(()):
            self._document.prune(())

    def _carry(self, review: Review) -> None:
        for key, value in review.carried.items():
            if value is not None:
                self._set(key, value)
        for key, value in review.carried.items():
            if value is None and self._document.spelling(key) is not None:
                self._remove(key)

    def _restore(self, key: Key, spelling: str | None) -> None:
        self._forget(key)
        if spelling is None:
            self._remove(key)
        else:
            self._document.respell(key, spelling)

    def _forget(self, key: Key) -> None:
        self._receipt.overrides = [o for o in self._receipt.overrides if o.key != key]

    def _set(self, key: Key, value: Any) -> None:
        if self._document.spelling(key) is None:
            self._add(key, value)
        elif self._document.get(key) != value:
            self._document.replace(key, value)

    def _add(self, key: Key, value: Any) -> None:
        empty = self._empty_above(key)
        self._document.add(key, value)
        for container, padding in empty.items():
            if self._document.padding(container) is None:
                self._receipt.paddings[_label(container)] = padding

    def _remove(self, key: Key, pruning: bool = False) -> None:
        """Remove a value, and the containers that held nothing else and weren't there before."""
        empty = self._empty_above(key)
        (self._document.prune if pruning else self._document.remove)(key)
        for container in self._empty_above(key).keys() - empty.keys():
            padding = self._receipt.paddings.pop(_label(container), None)
            if padding is None and container and self._is_bare(container):
                self._remove(container, pruning=True)
            else:
                self._document.pad(container, padding or "")

    def _empty_above(self, key: Key) -> dict[Key, str]:
        paddings = {key[:depth]: self._document.padding(key[:depth]) for depth in range(len(key))}
        return {above: padding for above, padding in paddings.items() if padding is not None}

    def _is_bare(self, key: Key) -> bool:
        return self._document.padding(key) is not None and not self._document.has_comments(key)


def _label(key: Key) -> str:
    return "/".join(map(str, key))
