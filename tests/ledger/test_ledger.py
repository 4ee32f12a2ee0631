import base64
import hashlib
import random
from pathlib import Path

import pytest
import zstandard

from provevi.api.store import Store
from provevi.errors import ProveviError
from provevi.home import Home
from provevi.hub.mirror import mirror
from provevi.ledger import blocks, bodies, checkpoints, helpers, merkle, packing, proofs
from provevi.ledger.header import Header
from provevi.ledger.ledger import Ledger
from provevi.ledger.note import Verifier, claimed_checkpoint
from provevi.ledger.schema import FORMAT_VERSION
from tests.ledger.rig import SOURCES, append, copied, named, verify


def test_a_header_is_laid_out_as_documented(ledger):
    first, third = ledger.header(0), ledger.header(2)
    salt, body = ledger.slots(3)[0]
    assert len(third) == 98
    assert third[:2] == b"\1\0"
    assert third[10:34] == SOURCES[0] + (1).to_bytes(8)
    assert third[34:66] == hashlib.sha256(b"\0" + first).digest()
    assert third[66:] == hashlib.sha256(b"provevi/body/v1\n" + salt + b"body 2").digest()
    assert (len(salt), bytes(body)) == (32, b"body 2")


def test_equal_bodies_get_different_commitments(ledger):
    append(ledger, b"same", b"same")
    assert (
        Header.from_bytes(ledger.header(8)).commitment
        != Header.from_bytes(ledger.header(9)).commitment
    )


def test_an_honest_ledger_verifies_and_says_how_much_is_signed(ledger):
    append(ledger, b"later")
    result = verify(ledger)
    assert (result.ok, result.entries, result.signed) == (True, 9, 8)


@pytest.mark.parametrize("seq", range(8))
def test_an_edited_body_is_named(ledger, seq):
    ((salt, _),) = ledger.slots(seq + 1)
    forged = blocks.pack([(salt, b"forged")]).data
    ledger.db.execute("UPDATE blocks SET data = ? WHERE id = ?", (forged, seq + 1))
    assert named(ledger) == {seq}


@pytest.mark.parametrize("helper", ["works", "dies", "can't start"])
def test_a_helper_changes_no_verdict(ledger, monkeypatch, helper):
    if not ledger.home.is_local:
        pytest.skip("only a local store has helpers")
    monkeypatch.setattr(bodies, "SHARED_FROM", 1)
    monkeypatch.setattr(helpers, "spare_cores", lambda home: 1)
    if helper != "works":
        monkeypatch.setattr("sys.executable", "false" if helper == "dies" else "/nowhere")
    read, slots = [], ledger.slots
    monkeypatch.setattr(ledger, "slots", lambda block: read.append(block) or slots(block))
    assert verify(ledger).ok
    assert len(read) == (1 if helper == "works" else 8)
    ledger.db.execute("UPDATE entries SET size = 1 WHERE id IN (0, 1)")  # Either side of the split.
    assert named(ledger) == {0, 1}


@pytest.mark.parametrize("seq", [0, 3, 7])
@pytest.mark.parametrize("offset", [0, 1, 9, 10, 33, 34, 70, 97])
def test_an_edited_header_is_named(ledger, seq, offset):
    header = bytearray(ledger.header(seq))
    header[offset] ^= 1
    ledger.db.execute("UPDATE entries SET header = ? WHERE id = ?", (bytes(header), seq))
    result = verify(ledger)
    assert result.verdict == "altered"
    assert seq in {each.seq for each in result.problems + result.unchecked}


@pytest.mark.parametrize(
    ("change", "seq"),
    [
        ("DELETE FROM entries WHERE id = 3", 3),
        ("DELETE FROM entries WHERE id > 5", None),
        ("DELETE FROM entries", None),
        ("DELETE FROM entries; DELETE FROM sources; UPDATE logs SET size = 0", None),
        ("DELETE FROM blocks WHERE id = 5", 4),
        ("DELETE FROM logs", None),
        ("UPDATE logs SET peaks = zeroblob(32)", None),
        ("DROP TABLE blocks", None),
        ("UPDATE blocks SET data = x'00' WHERE id = 5", 4),
        ("UPDATE blocks SET data = 'text' WHERE id = 5", 4),
        ("UPDATE entries SET slot = 9 WHERE id = 2", 2),
        ("UPDATE entries SET block = NULL WHERE id = 2", 2),
        ("UPDATE entries SET header = 'short' WHERE id = 2", 2),
        ("UPDATE entries SET source = 2 WHERE id = 2", 2),
        ("UPDATE entries SET size = 1 WHERE id = 2", 2),
        ("UPDATE entries SET block = NULL, erased_by = 4 WHERE id = 2", 2),
        ("UPDATE entries SET replaced_by = 4 WHERE id = 2", 2),
        ("UPDATE entries SET id = 99 WHERE id = 2", 2),
        (
            "UPDATE logs SET checkpoint = replace(checkpoint, char(10, 56, 10), char(10, 55, 10))",
            None,
        ),
    ],
)
def test_tampering_is_found(ledger, change, seq):
    ledger.db.define(change)
    assert seq in named(ledger)


def test_a_rollback_shows_only_against_a_checkpoint_kept_elsewhere(ledger, tmp_path):
    old = copied(ledger, tmp_path / "old", disguised=True)
    append(ledger, b"what happened")
    kept = checkpoints.sign(ledger)
    assert verify(ledger, kept=kept).ok
    assert verify(old).ok
    assert "covers 9 entries, but 8 are left" in verify(old, kept=kept).problems[0].what

    append(old, b"another story")
    checkpoints.sign(old)
    assert "don't match yours" in verify(old, kept=kept).problems[0].what


def test_another_store_fails_against_a_pinned_key_or_a_kept_checkpoint(ledger, tmp_path):
    other, key = Ledger(Home(tmp_path / "other")), ledger.log().verifier_key
    assert verify(ledger, Verifier.from_text(key)).ok
    assert not verify(other, Verifier.from_text(key)).ok
    assert not verify(other, kept=checkpoints.sign(ledger)).ok


def test_an_edit_below_the_checkpoint_never_gets_a_fresh_signature(ledger):
    ledger.db.execute("UPDATE entries SET header = ? WHERE id = 7", [bytes(98)])
    append(ledger, b"later")
    checkpoints.sign(ledger)
    assert any("own checkpoint" in problem.what for problem in verify(ledger).problems)


def test_signing_needs_the_logs_own_key(ledger):
    append(ledger, b"later")
    ledger.home.signing_key.unlink()
    with pytest.raises(ProveviError, match=r"signing\.key .*is missing"):
        checkpoints.sign(ledger)


def test_a_proof_holds_the_path_to_the_signed_root(ledger):
    head, _, note = proofs.Prover(ledger, ledger.log()).inclusion(5).text.partition("\n\n")
    name, index, *path = head.split("\n")
    checkpoint = Verifier.from_text(ledger.log().verifier_key).open(note)
    assert (name, index) == ("c2sp.org/tlog-proof@v1", "index 5")
    leaf, proof = merkle.leaf_hash(ledger.header(5)), list(map(base64.b64decode, path))
    assert merkle.check_inclusion(leaf, 5, 8, proof, checkpoint.root)


def test_packing_merges_quiet_sources_and_changes_no_entry(ledger):
    before = list(ledger.entries_from(0))
    packing.pack(ledger, active={2})
    assert ledger.db.execute("SELECT source FROM blocks ORDER BY 1").get == [1, 2, 2, 2, 2]
    append(ledger, b"later")
    packing.pack(ledger)
    assert ledger.db.execute("SELECT count(*) FROM blocks").get == 2
    assert list(ledger.entries_from(0))[:8] == before
    assert verify(ledger).ok


def test_requests_that_repeat_the_conversation_shrink_a_hundredfold(ledger):
    rng = random.Random(1)
    conversation, written = rng.randbytes(25_000).hex().encode(), 0
    for _ in range(150):
        conversation += rng.randbytes(150).hex().encode()
        append(ledger, conversation, source=b"r" * 16, repetitive=True)
        written += len(conversation)
    packing.pack(ledger)
    assert written > 100 * ledger.db.execute("SELECT sum(length(data)) FROM blocks").get
    assert list(ledger.entries_from(157))[-1].body == conversation


def test_a_store_of_a_later_format_is_refused(ledger):
    ledger.db.set_format(FORMAT_VERSION + 1)
    with pytest.raises(ProveviError, match=r"store format .*Upgrade"):
        Ledger(ledger.home)


def test_a_store_of_format_1_opens_whole(home):
    home.create()
    packed = Path(__file__).with_name("format-1.db.zst").read_bytes()
    home.ledger.write_bytes(zstandard.decompress(packed))
    with Store(home) as store:
        totals, result = store.usage().totals, verify(store.ledger)
        assert (totals.prompts, totals.model_calls, totals.tokens.total) == (2, 4, 60)
        assert (result.ok, result.signed) == (True, 10)
        append(store.ledger, b"later")
        assert [log.size for log in store.ledger.logs()] == [11]


def test_a_store_of_format_2_gains_the_mirror_tables(home, monkeypatch):
    home.create()
    packed = Path(__file__).with_name("format-2.db.zst").read_bytes()
    home.ledger.write_bytes(zstandard.decompress(packed))
    with monkeypatch.context() as patch:
        patch.setattr("provevi.database.is_read_only", lambda path: True)
        with Store(home) as copy:
            assert (copy.ledger.db.pragma("user_version"), verify(copy.ledger).ok) == (2, True)
    with Store(home) as store:
        totals, result = store.usage().totals, verify(store.ledger)
        assert (totals.prompts, totals.model_calls, totals.tokens.total) == (2, 4, 60)
        assert (result.ok, result.erased, result.replaced) == (True, 6, 1)
        assert store.ledger.db.pragma("user_version") == FORMAT_VERSION
        assert mirror.machines(store) == []


def test_an_entry_of_a_later_version_is_unchecked_and_not_altered(ledger, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("provevi.ledger.header.VERSION", 2)
        append(ledger, b"from the future")
    append(ledger, b"later")
    result = verify(ledger)
    assert (result.ok, result.verdict, result.problems) == (False, "unchecked", [])
    assert [each.seq for each in result.unchecked] == [8]


def test_proofs_over_cached_subtrees_hold_even_if_the_cache_is_spoiled(ledger):
    rng, notes = random.Random(2), []
    for size in (248, 1, 255, 300, 468):
        append(ledger, *[b"x"] * size)
        notes.append(claimed_checkpoint(checkpoints.sign(ledger)))
    leaves = [merkle.leaf_hash(entry.header) for entry in ledger.entries_from(0)]
    kept = [root for (root,) in ledger.db.execute("SELECT root FROM subtrees ORDER BY number")]
    assert kept == [merkle.root_of(leaves[at : at + 256]) for at in range(0, 1280, 256)]
    ledger.db.execute("DELETE FROM subtrees WHERE number = 1")
    unchecked = proofs.Prover(ledger, ledger.log()).consistency_from(notes[3].size)
    assert merkle.check_consistency(notes[3].size, 1280, unchecked, notes[3].root, notes[-1].root)
    for _ in range(2):
        prover = proofs.Prover(ledger, ledger.log())
        for seq in (0, 255, 256, 1279, *rng.sample(range(1280), 10)):
            proof = prover.inclusion(seq).hashes
            assert merkle.check_inclusion(leaves[seq], seq, 1280, proof, notes[-1].root)
        for old in notes:
            proof = prover.consistency(old)
            assert merkle.check_consistency(old.size, 1280, proof, old.root, notes[-1].root)
        ledger.db.execute("UPDATE subtrees SET root = ?", [bytes(32)])
        assert ledger.db.changes() == 5
    with pytest.raises(proofs.Mismatch):
        prover.consistency(notes[0]._replace(root=bytes(32)))


def test_a_copy_goes_on_in_a_log_of_its_own_that_fixes_the_first(ledger, tmp_path):
    key, before = Verifier.from_text(ledger.log().verifier_key), checkpoints.sign(ledger)
    append(ledger, b"unsigned when copied")
    copy = copied(ledger, tmp_path / "copy")
    assert len(copy.logs()) == 1
    append(copy, b"on the copy")
    append(ledger, b"on the original")
    first, second = copy.logs()
    assert (first.size, second.first_entry, second.size) == (9, 9, 2)
    assert first.origin != second.origin
    assert verify(ledger, kept=first.checkpoint).ok
    assert verify(copy, key, before).ok
    assert verify(copy, key, after := checkpoints.sign(copy)).anchors[0].entries == 11
    assert Header.from_bytes(copy.header(10)).position == 5
    assert proofs.Prover(copy, proofs.log_of(copy, 10)).inclusion(10).leaf_index == 1
    assert "doesn't hold" in verify(ledger, kept=after).problems[0].what
    assert "rolled back" in verify(copy, kept=checkpoints.sign(ledger)).problems[0].what


def test_a_copy_without_the_key_still_records(ledger, tmp_path):
    copy = copied(ledger, tmp_path / "copy")
    copy.home.signing_key.unlink()
    append(copy, b"kept")
    assert (verify(copy).ok, copy.end()) == (True, 9)
