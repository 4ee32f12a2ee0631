"""Load the tool calls that changed files, with their texts and the prompts behind them."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain

from provevi.agents import edits
from provevi.database import AMONG, among
from provevi.index import claims, texts
from provevi.index.aliases import load_aliases, resolve
from provevi.index.index import Index
from provevi.index.nodes import Node
from provevi.model import paths
from provevi.model.edits import Action
from provevi.model.facts import PROMPT, Field

_ROWS = """
    SELECT activities.id, sessions.name, claims, session, project
    FROM activities JOIN sessions ON sessions.id = session WHERE kind IS NOT NULL
"""


class Call:
    def __init__(self, index: Index, node: Node, session: int, project: str | None) -> None:
        self._index = index
        self.node, self.session, self.project = node, session, project
        self.agent, self.tool = node.claims[0].agent, node.label[1]
        self.input = ""

    @cached_property
    def actions(self) -> Sequence[Action]:
        return edits.actions(self.agent, self.tool, self.input)

    @cached_property
    def output(self) -> str:
        return texts_of(self._index, [self.node], "output")[0]

    @cached_property
    def would_show_success(self) -> bool:
        """Hooks are silent about most refusals and failures, and some files about every end."""
        ended = """
            SELECT 1 FROM activities WHERE session = ? AND tool IS NOT NULL AND status IS NULL
            LIMIT 1
        """
        hooked = any(claim.route == "hook" for claim in self.node.claims)
        return hooked or bool(self._index.db.execute(ended, (self.session,)).get)

    def whole(self, path: str) -> str:
        return paths.joined(self.project, path)

    def encloses(self, other: "Call") -> bool:
        """Whether this is the script from which the other was called."""
        outer, inner = self.node, other.node
        if outer.fact.parent or not inner.fact.parent or self.session != other.session:
            return False
        during = outer.at_ms <= inner.at_ms <= (outer.ended_ms or 0)
        named = claims.identify(self.agent, inner.fact.parent) == outer.id
        return named or (during and outer.fact.thread == inner.fact.thread)


class Calls:
    """Each is loaded once."""

    def __init__(self, index: Index) -> None:
        self.index, self.db = index, index.db
        self._loaded: dict[int, Call] = {}
        self._parents: dict[str, Node | None] = {}

    def get(self, ids: Iterable[int]) -> list[Call]:
        """Return them oldest first."""
        ids = set(ids)
        rows = self.db.execute(f"{_ROWS} AND activities.id {AMONG}", among(ids - set(self._loaded)))
        new = [Call(self.index, Node(*row[:3]), *row[3:]) for row in rows]
        inputs = texts_of(self.index, [call.node for call in new], "input")
        for call, text in zip(new, inputs, strict=True):
            call.input, self._loaded[call.node.id] = text, call
        found = [self._loaded[each] for each in ids if each in self._loaded]
        return sorted(found, key=lambda call: call.node.order())

    def between(self, session: int, since_ms: int, until_ms: int) -> list[Call]:
        query = "SELECT id FROM activities WHERE session = ? AND at_ms BETWEEN ? AND ?"
        during = list(chain.from_iterable(self.db.execute(query, (session, since_ms, until_ms))))
        return self.get(self._changing.intersection(during))

    @cached_property
    def _changing(self) -> set[int]:
        query = """
            SELECT touches.activity, aliases.activity
            FROM touches LEFT JOIN aliases ON aliases.id = touches.activity WHERE changed = 1
        """
        return set(filter(None, chain.from_iterable(self.db.execute(query))))

    def prompt_of(self, call: Call) -> Node | None:
        """Climb out of any subagents. Work that no prompt started belongs to the one before it."""
        node, seen = call.node, set()
        while node.id not in seen:
            seen.add(node.id)
            if node.label == ("turn", PROMPT) and not node.fact.thread:
                return node
            named = (self._named(call.agent, key) for key in node.parent_keys)
            node = next((up for up in named if up and up.id not in seen), node)
        query = f"""
            {_ROWS} AND session = ? AND at_ms BETWEEN 1 AND ? AND prompts = 1 AND thread IS NULL
            ORDER BY at_ms DESC, activities.id LIMIT 1
        """
        row = self.db.execute(query, (call.session, node.at_ms or call.node.at_ms)).get
        return Node(*row[:3]) if row else None

    def _named(self, agent: str, key: str) -> Node | None:
        if (name := f"{agent} {key}") not in self._parents:
            activity = claims.identify(agent, key)
            activity = resolve(load_aliases(self.db, [activity]), activity)
            row = self.db.execute(f"{_ROWS} AND activities.id = ?", (activity,)).get
            self._parents[name] = Node(*row[:3]) if row else None
        return self._parents[name]


def innermost(calls: list[Call]) -> list[Call]:
    """Leave out a script whose own calls are among these, as they tell what really happened."""
    nested: dict[int, list[Call]] = {}
    for call in calls:
        if call.node.fact.parent:
            nested.setdefault(call.session, []).append(call)
    return [call for call in calls if not any(map(call.encloses, nested.get(call.session, ())))]


def texts_of(index: Index, nodes: Sequence[Node], field: Field) -> list[str]:
    chosen = [claims.best_pieces(node.claims).get(field, []) for node in nodes]
    found = dict(texts.fetch(index.ledger, {piece.entry for each in chosen for piece in each}))
    return [
        "\n\n".join(
            text for piece in pieces for _, text in found.get(piece.entry, [])[piece.number :][:1]
        )
        for pieces in chosen
    ]


def sessions_with(index: Index, model: str) -> set[int]:
    return {
        each
        for (each,) in index.db.execute("SELECT session FROM rollups WHERE model = ?", (model,))
    }
