"""Put a plan into a document and take it out again, noting in a receipt what can't be seen."""

from collections.abc import Iterator
from typing import Any

from provevi.install.json_document import Address, JsonDocument
from provevi.install.receipts import Override, Receipt
from provevi.model.plans import Hooks, Key, Review


class Editor:
    def __init__(self, document: JsonDocument, hooks: Hooks, receipt: Receipt) -> None:
        self._document = document
        self._hooks = hooks
        self._receipt = receipt

    def handlers(self) -> dict[str, list[Address]]:
        """Find provevi's handlers, by event."""
        table = self._document.get(self._hooks.at)
        events = table if isinstance(table, dict) else {}
        return {event: found for event in events if (found := list(self._handlers_of(event)))}

    def register(self, review: Review) -> None:
        if self._document.is_blank:
            self._document.begin()
        # Additions come first, so that a table that stays is never seen empty and pruned.
        present = self.handlers()
        for event in self._hooks.events:
            if event in present:
                self._set(present[event][0], self._hooks.handler)
            else:
                self._add_handler(event)
        for key, value in review.wanted.items():
            self._set(key, value)
        for key, value in review.overrides.items():
            self._override(key, value)
        for event, addresses in present.items():
            self._remove_handlers(addresses[1:] if event in self._hooks.events else addresses)
        for key in review.ours:
            if key not in review.wanted:
                self._remove(key)

    def unregister(self, review: Review) -> None:
        for addresses in self.handlers().values():
            self._remove_handlers(addresses)
        for key in review.ours:
            self._remove(key)
        for override in self.overrides():
            if override.displaced is None:
                self._remove(override.key)
            else:
                self._document.respell(override.key, override.displaced)
        if self._receipt.origin != "document" and self._is_bare(()):
            self._document.unbegin()

    def overrides(self) -> list[Override]:
        """Those that are still in force. A value that was changed since is the user's."""
        return [o for o in self._receipt.overrides if self._document.get(o.key) == o.written]

    def _handlers_of(self, event: str) -> Iterator[Address]:
        at, group = (*self._hooks.at, event), self._hooks.group
        for position, entry in enumerate(_listed(self._document.get(at))):
            if self._is_ours(entry):
                if group is None:
                    yield (*at, position)
            elif group is not None and isinstance(entry, dict):
                for inner, handler in enumerate(_listed(entry.get(group))):
                    if self._is_ours(handler):
                        yield (*at, position, group, inner)

    def _is_ours(self, handler: object) -> bool:
        command = handler.get("command") if isinstance(handler, dict) else None
        return isinstance(command, str) and self._hooks.mark in command

    def _add_handler(self, event: str) -> None:
        at, group, handler = (*self._hooks.at, event), self._hooks.group, self._hooks.handler
        entry = handler if group is None else {group: [handler]}
        if self._document.spelling(at) is None:
            self._set(at, [entry])
        else:
            self._add(at, None, entry)

    def _remove_handlers(self, addresses: list[Address]) -> None:
        for address in reversed(addresses):
            alone = self._hooks.group and len(self._document.get(address[:-1])) == 1
            self._remove(address[:-2] if alone else address)

    def _override(self, key: Key, value: Any) -> None:
        displaced = {override.key: override.displaced for override in self.overrides()}
        others = [override for override in self._receipt.overrides if override.key != key]
        original = displaced.get(key, self._document.spelling(key))
        self._receipt.overrides = [*others, Override(key, value, original)]
        self._set(key, value)

    def _set(self, address: Address, value: Any) -> None:
        parent, name = address[:-1], str(address[-1])
        if self._document.spelling(address) is not None:
            if self._document.get(address) != value:
                self._document.replace(address, value)
        elif self._document.spelling(parent) is None:
            self._set(parent, {name: value})
        else:
            self._add(parent, name, value)

    def _add(self, container: Address, name: str | None, value: Any) -> None:
        if (padding := self._document.padding(container)) is not None:
            self._receipt.paddings[_label(container)] = padding
        self._document.add(container, name, value)

    def _remove(self, address: Address) -> None:
        """Remove a value, and the containers that held nothing else and weren't there before."""
        self._document.remove(address)
        parent = address[:-1]
        if self._document.padding(parent) is None:
            return
        padding = self._receipt.paddings.pop(_label(parent), None)
        if padding is None and parent and self._is_bare(parent):
            self._remove(parent)
        else:
            self._document.pad(parent, padding or "")

    def _is_bare(self, address: Address) -> bool:
        empty = self._document.padding(address) is not None
        return empty and not self._document.has_comments(address)


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _label(address: Address) -> str:
    return "/".join(map(str, address))
