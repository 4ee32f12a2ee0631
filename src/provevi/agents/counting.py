"""What a record adds to totals, to tell whether a change to its bytes has broken it."""

from provevi.agents import registry
from provevi.model import signs
from provevi.model.facts import Fact
from provevi.model.records import Record


def counted(record: Record) -> list[object] | None:
    """Return None for a record that can't be read."""
    origin = record.origin
    try:
        if origin.format == signs.SIGN and (origin.marker or "").startswith("objective"):
            return _range_edge(signs.DECODER.decode(record.data))
        adapter = registry.get(origin.agent)
        facts = adapter.reader(origin.format)().read(record) if adapter else []
    except Exception:
        return None
    return [
        (
            fact.kind,
            fact.status,
            fact.started_ms,
            fact.usage,
            fact.kind == "model_call" and fact.name,
        )
        for fact in facts
        if isinstance(fact, Fact)
    ]


def _range_edge(sign: signs.Sign) -> list[object]:
    """All of an objective's marker counts, but for its wording."""
    return [(sign.at_ms, sign.opening) if isinstance(sign, signs.ObjectiveOpened) else sign]
