"""Codex's `exec --json`, and its app-server's messages."""
