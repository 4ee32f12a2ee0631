"""Rebuild what Codex sent to its model."""
