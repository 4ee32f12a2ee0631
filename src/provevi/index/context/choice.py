"""Choose the model call that a person means."""

from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from provevi.database import Connection
from provevi.errors import NotFound, WrongCall
from provevi.index import lookup, selection
from provevi.index.context import calls
from provevi.index.context.calls import Threads
from provevi.index.nodes import Node
from provevi.model.views import Filters


class Choice(NamedTuple):
    threads: Threads
    node: Node  # A model call, unless the session has none.
    why: str | None = None


def choose(db: Connection, name: str) -> Choice:
    """`name` is an activity's id or a session's, the start of one, or "last"."""
    activities = lookup.activities(db, name)
    starts = "(visible OR erased) AND instr(name, ?) = 1"
    named = selection.rows_where(db, starts, name) if name and name.isprintable() else []
    if name == "last" or (named and not activities):
        (session,) = selection.select(db, Filters(session=name), None).sessions.values()
        return _last_of(Threads(db, session))
    if activities and named:
        both = [*(f"{row.name} (session)" for row in named[:4]), *map(str, activities)]
        raise WrongCall(f"Several things start with {name!r}: {lookup.listed(both)}")
    if not activities:
        raise NotFound(
            f"No activity or session starts with {name!r}. `provevi sessions` lists the sessions, "
            "and `provevi show --json` their activities."
        )
    found = lookup.activity(db, name)
    asked = calls.node(db, found.id)
    assert asked
    return _near(Threads(db, found.session), asked)


def _last_of(threads: Threads) -> Choice:
    own = threads.within(None, threads.before(None, "model_call"))
    if call := _step(threads, own) or next(threads.before(None, "model_call"), None):
        return Choice(threads, call, "the session's last call")
    if last := next(threads.within(None, threads.before(None, "turn", "tool_call")), None):
        return _without_calls(threads, last)
    raise NotFound(f"The session {threads.session.name} has no model call, prompt or tool call.")


def _near(threads: Threads, asked: Node) -> Choice:
    kind, thread = asked.label[0], threads.thread(asked)
    if kind == "model_call":
        return Choice(threads, asked)
    if kind == "turn":
        later = threads.within(thread, threads.after(asked, "turn", "model_call"))
        found = list(takewhile(lambda each: each.label[0] != "turn", later))
        call, why = _step(threads, reversed(found)), "the last call of that turn"
        call = call or next(reversed(found), None)
    elif kind == "subagent":
        own = list(threads.within(asked.id, threads.before(None, "model_call")))
        call, why = _step(threads, own) or next(iter(own), None), "the last call of that subagent"
    elif threads.is_compaction(asked):
        later = threads.within(thread, threads.after(asked, "model_call"))
        call, why = _step(threads, later), "the first call after that compaction"
    else:
        call = _step(threads, threads.within(thread, threads.before(asked, "model_call")))
        why = "the call that asked for that tool" if kind == "tool_call" else "the call before that"
    if call:
        return Choice(threads, call, why)
    if not next(threads.before(None, "model_call"), None):
        return _without_calls(threads, asked)
    what = f"{kind.replace('_', ' ')} {asked.id:016x}"
    raise NotFound(f"No model call is recorded for the {what}. Try its session's id instead.")


def _step(threads: Threads, found: Iterable[Node]) -> Node | None:
    return next(filter(threads.is_step, found), None)


def _without_calls(threads: Threads, asked: Node) -> Choice:
    what = asked.label[0].replace("_", " ")
    return Choice(threads, asked, f"no model call is recorded, so this is all up to that {what}")
