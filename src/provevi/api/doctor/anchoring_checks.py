"""What `doctor` says of the anchors, or of having none."""

from collections.abc import Iterator

from provevi.api import anchoring
from provevi.api.store import Store
from provevi.home import Home
from provevi.model.anchors import WAY_ON, AnchorView
from provevi.model.health import Check

UNANCHORED = (
    "None. `verify` shows that the record is whole in itself, but not that it is unedited: "
    "whoever can read the signing key, as an agent can, could rewrite or shorten it unseen. "
    "See `provevi anchor add --help`."
)
ONLY_TIMESTAMPS = (
    "Timestamps date the record, but show no rollback or fork. That takes a witness or a folder."
)


def checks(home: Home) -> Iterator[Check]:
    with Store(home) as store:
        found = anchoring.survey(store)
    for alarm in found.alarms:
        yield Check("anchors", "problem", alarm.sentence, WAY_ON)
    yield from map(_anchor, found.anchors)
    if home.membership.exists():
        return  # The hub is a witness, and has a check of its own.
    if not found.anchors:
        yield Check("anchors", "ok", UNANCHORED)
    elif all(view.kind == "timestamp" for view in found.anchors):
        yield Check("anchors", "ok", ONLY_TIMESTAMPS)


def _anchor(view: AnchorView) -> Check:
    name = f"anchor {view.name}"
    if view.fault:
        return Check(name, "problem", view.fault, "Mend that, and it resumes.")
    if view.error:
        fix = (
            "It is tried again, and a later checkpoint covers all. `provevi anchor now` tries now."
        )
        return Check(name, "warning", f"{view.reach} {view.error}", fix)
    return Check(name, "ok", view.reach)
