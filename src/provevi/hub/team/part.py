"""One member's store, in one snapshot."""

from functools import partial

from provevi.api.store import Store
from provevi.index.memory.memo import Memo, Terms
from provevi.index.memory.memory import Memory
from provevi.index.memory.recall import Recall
from provevi.model.hub import Member


class Part(Recall):
    def __init__(
        self, member: Member, store: Store, terms: Terms, memory: Memory, earlier: Memo | None
    ) -> None:
        super().__init__(store.index, terms, partial(memory.keep, member.id), earlier)
        self.member, self.name, self.store = member, member.name, store
