"""Replay input through an adapter, and check the contract; see docs/reference/adapters.md."""

from provevi.testing.checks import ContractBroken, check
from provevi.testing.inputs import Files, Hook, Stream, Telemetry

__all__ = ["ContractBroken", "Files", "Hook", "Stream", "Telemetry", "check"]
