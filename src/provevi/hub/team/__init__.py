"""Answers for a team: those of its members' stores, put together."""
