"""Bring bytes in from hooks, files, OTLP and inboxes: through the gate, into the ledger."""
