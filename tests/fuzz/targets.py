"""A target gets a scratch folder, and returns its seeds, its way to mutate, and its check.

A check raises at a fault. It returns something true if the input was taken, and not refused.
"""

from tests.fuzz import calls, evidence, records, settings

TARGETS = {
    "readers": records.readers,
    "sessions": records.sessions,
    "hooks": records.hook_messages,
    "otlp": records.otlp_requests,
    "shards": records.shards,
    "edits": calls.edits,
    "notes": evidence.notes,
    "proofs": evidence.proofs,
    "bundles": evidence.bundles,
    "batches": evidence.batches,
    "backups": evidence.backups,
    "editors": settings.editors,
    "config": settings.configuration,
}
