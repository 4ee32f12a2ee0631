"""Rebuild what Claude Code sent to its model."""
