"""What an agent's settings must hold for it to be recorded. Adapters plan, `install` applies."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

Scope = Literal["user", "project"]


class Wiring(Struct, frozen=True, kw_only=True):
    """How an agent reaches this store."""

    hook_command: str  # A shell line. Every version of it contains `hook_mark`.
    hook_mark: str
    otlp_endpoint: str
    otlp_token: str
    inbox: Path
