"""Codex's trace bundles."""
