"""Codex's settings, and the edits that have it recorded."""
