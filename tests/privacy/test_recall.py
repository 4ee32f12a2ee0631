"""Secrets that were made without the rules don't reach a store."""

import re

from benchmarks import redaction, secret_shapes
from provevi.privacy.providers import PROVIDERS


def test_every_provider_has_a_shape():
    assert {rule.kind for rule in PROVIDERS} == set(secret_shapes.KEYS)


def test_generated_secrets_are_removed(tmp_path):
    secrets = list(redaction.plant(seed=1, each=3))
    missed = redaction.leaked(secrets, tmp_path)
    assert {secret.kind for secret in missed} <= {"password", "secret"}
    assert len(missed) < len(secrets) / 200


def test_a_secret_that_is_stored_is_noticed(tmp_path):
    (tmp_path / "store").mkdir(mode=0o700)
    (tmp_path / "store/config.toml").write_text("[privacy]\nredact = false")
    secrets = list(redaction.plant(seed=1, each=1))
    assert redaction.leaked(secrets, tmp_path) == secrets


def test_a_folders_hits_are_listed_once_each(tmp_path):
    (tmp_path / "a.env").write_text("DEBUG=1\nDB_PASSWORD=swordfish\nPGPASSWORD=swordfish\n")
    found, _ = redaction.hits(tmp_path)
    assert list(found) == [b"swordfish"]
    assert [re.search(r"a\.env:(\d)", place)[1] for place in found[b"swordfish"]] == ["2", "3"]
