"""What a recipient is told of rollbacks, later checkpoints and erasures."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from provevi.api import anchoring, bundling
from provevi.api.store import Store
from provevi.cli.main import cli
from provevi.errors import TooLarge
from provevi.ledger.note import Signer
from provevi.model.bundles import Disclosure
from tests import feed
from tests.anchors import rig
from tests.bundles.forging import check, everything, said
from tests.bundles.test_making import add_bodies
from tests.transcripts import hook


def note(store, number):
    for each in range(number):
        feed.hook(store, hook("Notification", message=f"Note {each}."), feed.now_ms())


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "synced"


@pytest.fixture
def rolled_back(store, folder, tmp_path):
    """The folder has checkpoints at 2 and 7, and the store has 2 entries again."""
    note(store, 2)
    rig.add(store, folder)
    old = rig.copy(store, tmp_path / "old")
    note(store, 5)
    anchoring.now(store)
    with rig.roll_back(store, old, disguised=True) as back:
        yield back


@pytest.mark.parametrize("padding", [0, 12])
def test_a_forged_tail_doesnt_pass_on_an_early_checkpoint(rolled_back, folder, path, padding):
    note(rolled_back, 1)
    rig.grow(rolled_back, padding)
    bundling.save(rolled_back, "s1", path)
    result = check(path, against=[folder])
    assert result.verdict == "unchecked" and "has seen 7 entries" in said(result)


@pytest.mark.parametrize(("padding", "told"), [(0, "has seen 7 entries"), (12, "other checkpoint")])
def test_a_covered_bundle_mentions_the_other_checkpoints(rolled_back, folder, path, padding, told):
    note(rolled_back, 1)
    rig.grow(rolled_back, padding)
    anchoring.now(rolled_back)
    report = bundling.save(rolled_back, "s1", path)
    result = check(path, against=[folder])
    assert result.ok and told in said(result)
    assert any("An anchor disagrees" in each for each in report.notes)


@pytest.mark.parametrize("reasons", [True, False])
def test_an_acceptance_goes_in(rolled_back, path, reasons):
    anchoring.accept(rolled_back, anchoring.now(rolled_back).alarms, "Monday's backup")
    bundling.save(rolled_back, "s1", path, Disclosure(reasons=reasons))
    assert "its owner accepted that the log" in said(check(path))
    assert (b"Monday's" in everything(path)) == reasons
    with bundling.opened(path) as found:
        assert found.show("s1").activities == rolled_back.show("s1").activities


def test_a_key_of_a_later_log_is_remarked_on(sent):
    result = check(sent.path, key=Signer("later", sent.seed).verifier.text)
    assert result.ok and "the log later, which the bundle lacks" in said(result)
    assert "which the bundle lacks" not in said(check(sent.path, key=sent.key))


def test_erasures_and_replacements_are_shown_with_their_time(sent, home):
    shutil.copytree(sent.home.path, home.path, dirs_exist_ok=True)
    with Store(home) as store, bundling.opened(sent.path) as bundle:
        (erasure,), whole = bundle.verification.erasures, rig.verify(store, offline=True)
        assert erasure in whole.erasures and whole.erasure_count == 2 and erasure.entries == 1
        assert timedelta(0) < datetime.now(UTC) - erasure.at < timedelta(days=1)
        for result in (whole, bundle.verification):
            assert f"Entry {erasure.seq} erased 1 entry" in said(result)
        for each in (store, bundle):
            (marked,) = (found for found in each.show("s1").activities if found.replaced_at)
            assert marked.summary.startswith("It is") and marked.replaced_at >= erasure.at
    assert (
        "1 activity marked as replaced" in CliRunner().invoke(cli, ["show", str(sent.path)]).output
    )


@pytest.mark.parametrize("words", [["show"], ["export", "--format", "otlp-json"]])
def test_reading_takes_a_key(sent, home, words):
    def run(name, key):
        return CliRunner().invoke(cli, [*words, str(name), "--key", key])

    assert "with the key that you gave" in run(sent.path, sent.key).stderr
    assert run(sent.path, sent.key).exit_code == 0
    assert run(sent.path, Signer("other", bytes(32)).verifier.text).exit_code == 1
    assert run("last", sent.key).exit_code == 2


def test_a_body_of_millions_of_values_is_not_parsed(store, path, monkeypatch):
    note(store, 1)
    add_bodies(store, [b'{"text":"' + b"{}," * 1000 + b'"}'])
    bundling.save(store, "s1", path)
    monkeypatch.setattr("provevi.limits.RECORD_VALUES", 1000)
    with bundling.opened(path) as found:
        assert found.session == "s1"

    add_bodies(store, [b'{"messages":[' + b"{}," * 1000 + b"{}]}"])
    bundling.save(store, "s1", path)
    with pytest.raises(TooLarge, match="entry 2 holds over 1,000 values"), bundling.opened(path):
        pass
