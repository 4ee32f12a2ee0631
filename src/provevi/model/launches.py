"""What one command needs for its agents to be recorded. Adapters plan, `run` applies."""

from msgspec import Struct


class Run(Struct, frozen=True, kw_only=True):
    pass


class Launch(Struct, frozen=True, kw_only=True):
    pass
