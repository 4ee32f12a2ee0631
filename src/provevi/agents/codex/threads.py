"""A thread, as the line that opens its rollout describes it."""

from typing import Literal

from msgspec import Struct

from provevi.agents.codex import keys
from provevi.agents.codex.lines import Payload, member


class Thread(Struct):
    id: str
    session: str
    # A helper is a thread that Codex starts for itself, such as its reviewer of permissions.
    role: Literal["main", "subagent", "helper"] = "main"
    parent: str | None = None
    name: str | None = None

    @classmethod
    def from_meta(cls, meta: Payload, fallback_id: str) -> "Thread":
        thread, started = meta.id or fallback_id, member(meta.source, "subagent")
        spawned_by = member(started, "thread_spawn", "parent_thread_id")
        if not started:
            return cls(thread, thread)
        parent = meta.parent_thread_id or (spawned_by if isinstance(spawned_by, str) else None)
        session = meta.session_id or parent or thread
        if spawned_by or started == "review":
            name = meta.agent_role or meta.agent_nickname if spawned_by else "review"
            return cls(thread, session, "subagent", parent, name)
        return cls(thread, session, "helper", parent, str(member(started, "other") or started))

    @property
    def key(self) -> str | None:
        return keys.subagent(self.id) if self.role == "subagent" else None

    def ancestor(self, meta: Payload) -> "Thread | None":
        """Return the one whose history it may repeat, for a copy that leaves out its opening."""
        if (named := meta.forked_from_id or self.parent or meta.parent_thread_id) in (
            None,
            self.id,
        ):
            return None
        is_main = self.role == "main" or named == self.session
        return Thread(str(named), self.session, "main" if is_main else "subagent")


def author_of(turn_id: str, threads: list[Thread]) -> Thread:
    """Of a thread and the ancestors whose history it repeats, return the one that ran a turn.

    A copy has new timestamps, but keeps its ids, and those of UUID version 7 sort by time.
    """
    if turn_id[14:15] != "7":
        return threads[0]
    return next((thread for thread in threads if thread.id <= turn_id), threads[-1])
