"""A hub's members, and what it notes in their logs."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from provevi.model.evidence import Verification
from provevi.model.sync import Flag, Machine

Permission = Literal["activity.read", "admin", "metrics"]
Credential = Literal["token", "otlp", "cookie"]
Act = Literal["read", "manage"]

ACCESS = "access"  # The format and the marker of a record that holds an `Access`.
OPERATOR = "(operator)"  # Who runs commands on the hub's machine. No member can have this name.


class Member(Struct, frozen=True):
    id: int
    name: str
    permissions: tuple[Permission, ...]
    added_at: datetime
    revoked_at: datetime | None

    def may_read(self, name: str) -> bool:
        return name == self.name or "activity.read" in self.permissions


class OneMember(Struct):
    member: Member


class MemberList(Struct):
    members: list[Member]


class MachineList(Struct):
    machines: list[Machine]


class Issued(Struct):
    """The only time that these tokens are seen. None is one that stays as it was."""

    member: Member
    token: str | None
    otlp_token: str


class Access(Struct):
    """Someone else read a member's activity, or managed their membership."""

    by: str
    act: Act
    what: str
    at: datetime


class Accesses(Struct):
    accesses: list[Access]  # Latest first.


class HubVerification(Struct):
    ok: bool
    members: dict[str, Verification]
    flags: dict[str, list[Flag]]  # Of members whose machines showed another history.


class Order(Struct, forbid_unknown_fields=True):
    """The body of an admin's request."""


class PermissionsOrder(Order):
    permissions: list[Permission]


class MemberOrder(Order):
    name: str
    permissions: list[Permission] = []


class RotationOrder(Order):
    otlp_only: bool = False


class ErasureOrder(Order):
    session: str
    reason: str
    dry_run: bool = False


class PruningOrder(Order):
    older_than: str
    reason: str | None = None
    dry_run: bool = False


class Retention(Order):
    days: int | None  # None keeps everything.
