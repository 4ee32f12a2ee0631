from provevi.agents.adapter import Reader
from provevi.agents.streams import Splitter

READERS: dict[str, type[Reader]] = {}


def splitter() -> Splitter:
    return Splitter()
