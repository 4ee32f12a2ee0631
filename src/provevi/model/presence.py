"""What a machine tells its hub about the sessions that are live."""

from msgspec import Struct

from provevi.model.views import LiveSession

HEARTBEAT_SECONDS = 10


class Heartbeat(Struct):
    """It names every live session that is shared, so it replaces the machine's last."""

    machine: str
    sessions: list[LiveSession]
