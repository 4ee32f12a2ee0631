"""Let a store's next audit skip the sessions that are as they were."""

from provevi.model.audit import ExpectedGap, Finding

# A session's notes, after all that they depend on.
Known = dict[int, tuple[object, list[Finding | ExpectedGap]]]


class Findings:
    """Threads can share it."""

    def __init__(self) -> None:
        self._kept: tuple[object, Known] = None, {}

    def under(self, terms: object) -> Known:
        """`terms` is all that the checks read about no one session."""
        if (kept := self._kept)[0] != terms:
            kept = self._kept = terms, {}
        return kept[1]
