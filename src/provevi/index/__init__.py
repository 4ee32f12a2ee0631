"""Merge facts into activities, and answer queries. All of it can be rebuilt from the ledger."""
