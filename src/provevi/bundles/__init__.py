"""Bundles: one session's part of the ledger, in a file that verifies anywhere."""
