"""What Phoenix needs besides the GenAI attributes, under the names of its own conventions."""

from provevi.export.attributes import Attributes
from provevi.export.messages import Exchange
from provevi.model.views import Activity


def add(
    attributes: Attributes,
    activity: Activity,
    exchange: Exchange,
    resource: Attributes,
    has_children: bool,
) -> None:
    if activity.kind == "event":
        attributes["openinference.span.kind"] = "CHAIN"
    attributes["input.value"] = exchange.input
    if activity.kind != "model_call" and not attributes.get("gen_ai.tool.call.result"):
        attributes["output.value"] = exchange.output  # It derives those two by itself.
    if activity.parent is None:
        # It keeps nothing of a resource.
        attributes |= {key: value for key, value in resource.items() if key not in attributes}
        if not has_children and (activity.kind == "event" or activity.name == "command"):
            attributes["session.id"] = ""  # It would count this trace as a turn of the session.
