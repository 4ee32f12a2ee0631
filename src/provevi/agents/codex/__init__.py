"""Codex: its rollout files."""
