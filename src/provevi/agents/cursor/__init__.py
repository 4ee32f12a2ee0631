"""Cursor: the editor and its `agent` command."""
