"""Finds what must not be recorded, and removes it. Knows no agent."""
