"""One file of a registration: what it holds now, and an edited copy in memory."""

from collections.abc import Mapping
from pathlib import Path

from provevi.home import Home
from provevi.install import files, receipts
from provevi.install.document import Document
from provevi.install.editor import Editor
from provevi.install.json_document import JsonDocument
from provevi.install.receipts import Receipt
from provevi.model.plans import Plan, Review, Revision, Seen


class Draft:
    """An administrator's files belong to no store, so they have no receipt."""

    def __init__(self, home: Home, plan: Plan, first: Plan) -> None:
        self.plan = plan
        self.public = plan.scope == "managed"
        self.target = files.target(plan.path)
        self.before = files.read(self.target)
        self.document = open_document(plan.path, self.before or b"")
        self.settings = self.document.value()
        self.committed = files.git_would_commit(self.target)
        self._home = home
        # Registrations can share a file, and each has its own receipt for it.
        self._owner = None if plan is first else files.target(first.path)
        self._earlier = self._load_receipt()
        self.receipt = self._load_receipt() or Receipt(file=None)
        if self.public:
            self.receipt = Receipt(file=None, origin="absent", folders=[*map(str, plan.folders)])
        self.editor = Editor(self.document, self.receipt)
        self.handlers = self.editor.handlers(plan.hooks) if plan.holds_hooks else []
        self.overrides = self.editor.overrides()

    @property
    def after(self) -> bytes | None:
        content = self.document.content
        if content == (self.before or b""):
            return self.before
        return None if self.receipt.origin == "absent" and not content.strip() else content

    def review(self, hook_files: Mapping[Path, Revision]) -> Review:
        seen = Seen(
            settings=self.settings,
            committed=self.committed,
            overridden=tuple(override.key for override in self.overrides),
            hook_files=hook_files,
        )
        return self.plan.review(seen)

    def holds_ours(self, review: Review) -> bool:
        return bool(self.handlers or review.ours or self.overrides)

    def start_receipt(self) -> None:
        self.receipt.paddings, self.receipt.overrides = {}, []
        self.receipt.origin = "blank" if self.document.is_blank else "document"
        if self.before is None:
            self.receipt.origin = "absent"

    def write(self) -> bool:
        """Return false if the file is no longer what it was."""
        return self.after == self.before or self._swap(self.before, self.after)

    def unwrite(self) -> None:
        if self.after != self.before:
            self._swap(self.after, self.before)

    def restore_receipt(self) -> None:
        self.save_receipt(self._earlier)

    def save_receipt(self, receipt: Receipt | None) -> None:
        if not self.public:
            receipts.save(self._home, self.target, receipt, self._owner)

    def _load_receipt(self) -> Receipt | None:
        return None if self.public else receipts.load(self._home, self.target, self._owner)

    def _swap(self, before: bytes | None, after: bytes | None) -> bool:
        with files.explained(self.plan.path):
            return files.swap(self.target, before, after, self.public)


def open_document(path: Path, content: bytes) -> Document:
    if path.suffix != ".toml":
        return JsonDocument(path, content)
    from provevi.install.toml_document import TomlDocument

    return TomlDocument(path, content)
