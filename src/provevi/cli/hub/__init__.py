"""The `hub` commands."""
