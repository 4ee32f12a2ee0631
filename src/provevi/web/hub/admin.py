"""Manage members and retention, erase and prune."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response

from provevi.hub import erasing, jobs
from provevi.hub.hub import Hub
from provevi.model.hub import (
    ErasureOrder,
    Issued,
    MemberList,
    MemberOrder,
    OneMember,
    Order,
    PermissionsOrder,
    PruningOrder,
    Retention,
    RotationOrder,
)
from provevi.web.hub import limiting, rules
from provevi.web.hub.rules import RuledRoute
from provevi.web.queries import as_json

Given = TypeVar("Given", bound=Order)


def members(hub: Hub, by: str, name: str, order: Order) -> MemberList:
    return MemberList(hub.members.all())


def add(hub: Hub, by: str, name: str, order: MemberOrder) -> Issued:
    return hub.members.add(order.name, order.permissions, by)


def permit(hub: Hub, by: str, name: str, order: PermissionsOrder) -> OneMember:
    return OneMember(hub.members.permit(name, order.permissions, by))


def rotate(hub: Hub, by: str, name: str, order: RotationOrder) -> Issued:
    return hub.members.rotate(name, by, otlp_only=order.otlp_only)


def revoke(hub: Hub, by: str, name: str, order: Order) -> OneMember:
    return OneMember(hub.members.revoke(name, by))


def retention(hub: Hub, by: str, name: str, order: Order) -> Retention:
    return Retention(erasing.retention_days(hub.registry))


def set_retention(hub: Hub, by: str, name: str, order: Retention) -> Retention:
    erasing.set_retention(hub.registry, order.days, by)
    return order


def _managing(
    kind: type[Given], work: Callable[[Hub, str, str, Given], Struct]
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        order, state = await limiting.json_body(request, kind), request.state
        name = request.path_params.get("member", "")
        return as_json(await asyncio.to_thread(work, state.hub, state.caller.name, name, order))

    return endpoint


def _destroying(
    kind: type[ErasureOrder | PruningOrder],
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        order, state = await limiting.json_body(request, kind), request.state
        member = await rules.named(request)
        return as_json(await state.chores.run(jobs.erase, member, state.caller, order))

    return endpoint


ROUTES = [
    RuledRoute(f"/api/admin/{path}", endpoint, rules.ADMIN, [method])
    for method, path, endpoint in (
        ("GET", "members", _managing(Order, members)),
        ("POST", "members", _managing(MemberOrder, add)),
        ("PUT", "members/{member}/permissions", _managing(PermissionsOrder, permit)),
        ("POST", "members/{member}/rotate", _managing(RotationOrder, rotate)),
        ("POST", "members/{member}/revoke", _managing(Order, revoke)),
        ("POST", "members/{member}/erase", _destroying(ErasureOrder)),
        ("POST", "members/{member}/prune", _destroying(PruningOrder)),
        ("GET", "retention", _managing(Order, retention)),
        ("PUT", "retention", _managing(Retention, set_retention)),
    )
]
