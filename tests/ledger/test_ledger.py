import base64
import hashlib
import random
import shutil

import pytest

from provevi.errors import ProveviError
from provevi.home import Home
from provevi.ledger import blocks, checkpoints, merkle, packing
from provevi.ledger.header import Header
from provevi.ledger.ledger import Ledger
from provevi.ledger.note import Verifier
from provevi.ledger.verify import verify

SOURCES = b"a" * 16, b"b" * 16


def append(ledger, *bodies, source=SOURCES[0], **options):
    with ledger.writing():
        ledger.append(source, blocks.seal(bodies), **options)


@pytest.fixture
def ledger(home):
    """Eight signed entries, alternating between two sources, each in a block of its own."""
    opened = Ledger(home)
    for number in range(8):
        append(opened, b"body %d" % number, source=SOURCES[number % 2])
    checkpoints.sign(opened)
    yield opened
    opened.close()


def named(ledger, **options):
    result = verify(ledger, **options)
    assert not result.ok
    return {problem.seq for problem in result.problems}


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
    assert Header.from_bytes(ledger.header(8))[-1] != Header.from_bytes(ledger.header(9))[-1]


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


@pytest.mark.parametrize("seq", [0, 3, 7])
@pytest.mark.parametrize("offset", [0, 1, 9, 10, 33, 34, 70, 97])
def test_an_edited_header_is_named(ledger, seq, offset):
    header = bytearray(ledger.header(seq))
    header[offset] ^= 1
    ledger.db.execute("UPDATE entries SET header = ? WHERE id = ?", (bytes(header), seq))
    assert seq in named(ledger)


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
        ("UPDATE entries SET id = 99 WHERE id = 2", 2),
        (
            "UPDATE logs SET checkpoint = replace(checkpoint, char(10, 56, 10), char(10, 55, 10))",
            None,
        ),
    ],
)
def test_tampering_is_found(ledger, change, seq):
    ledger.db.execute(change)
    assert seq in named(ledger)


def test_a_rollback_shows_only_against_a_checkpoint_kept_elsewhere(ledger, tmp_path):
    ledger.db.wal_checkpoint(mode=3)
    old = Ledger(Home(shutil.copytree(ledger.home.path, tmp_path / "old")))
    append(ledger, b"what happened")
    kept = checkpoints.sign(ledger)
    assert verify(ledger, kept=kept).ok
    assert verify(old).ok
    assert "covers 9 entries, but 8 are left" in verify(old, kept=kept).problems[0].what

    append(old, b"another story")
    checkpoints.sign(old)
    assert "don't match the checkpoint that you kept" in verify(old, kept=kept).problems[0].what


def test_another_store_fails_against_a_pinned_key_or_a_kept_checkpoint(ledger, tmp_path):
    other, key = Ledger(Home(tmp_path / "other")), checkpoints.verifier_key(ledger)
    assert verify(ledger, Verifier.from_text(key)).ok
    assert not verify(other, Verifier.from_text(key)).ok
    assert not verify(other, kept=checkpoints.sign(ledger)).ok


def test_an_edit_below_the_checkpoint_never_gets_a_fresh_signature(ledger):
    ledger.db.execute("UPDATE entries SET header = zeroblob(98) WHERE id = 7")
    append(ledger, b"later")
    checkpoints.sign(ledger)
    assert any("own checkpoint" in problem.what for problem in verify(ledger).problems)


def test_signing_needs_the_logs_own_key(ledger):
    append(ledger, b"later")
    ledger.home.signing_key.unlink()
    with pytest.raises(ProveviError, match=r"signing\.key is missing"):
        checkpoints.sign(ledger)


def test_a_proof_holds_the_path_to_the_signed_root(ledger):
    head, _, note = checkpoints.prove(ledger, 5).partition("\n\n")
    name, index, *path = head.split("\n")
    checkpoint = Verifier.from_text(checkpoints.verifier_key(ledger)).open(note)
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
    ledger.db.pragma("user_version", 2)
    with pytest.raises(ProveviError, match=r"store format 2.*Upgrade"):
        Ledger(ledger.home)
