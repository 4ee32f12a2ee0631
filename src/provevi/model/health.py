"""Answers about provevi's own state: the recorder, the agents, and what needs mending."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from provevi.model.records import Route
from provevi.model.sync import HubStatus
from provevi.model.views import LiveSession


class OtlpAddress(Struct):
    endpoint: str
    headers: dict[str, str]


class Status(Struct, kw_only=True):
    running: bool
    responding: bool
    pid: int | None
    version: str | None
    stopped_by_user: bool
    url: str | None  # Opens the web view, signed in.
    token: str
    otlp: OtlpAddress | None
    home: str
    entries: int
    losses: int  # In the last week; `doctor` says what they were.
    sessions: list[LiveSession]
    hub: HubStatus | None = None


class Check(Struct):
    name: str
    level: Literal["ok", "warning", "problem"]
    message: str
    fix: str | None = None
    ok: bool = True  # False for a problem.

    def __post_init__(self) -> None:
        self.ok = self.level != "problem"


class Diagnosis(Struct):
    ok: bool
    checks: list[Check]


class RouteReport(Struct):
    route: Route
    reports: str
    gaps: list[str]  # What it can't report.
    gap_names: list[str]  # The same, as activities name them.
    last_recorded_at: datetime | None
    cumulative_usage: bool  # Whether the agent may give running totals there.


class AgentReport(Struct):
    id: str
    title: str
    present: bool
    registered: list[str]  # The settings files that hold provevi's hooks.
    folders: list[str]
    routes: list[RouteReport]
    maturity: str
    tested_against: str | None
    redeliverable_hooks: list[str]
    package: str | None  # Unless it is built in.
