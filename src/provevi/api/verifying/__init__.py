"""Verify a store and its index."""
