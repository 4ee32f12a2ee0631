"""Each attack at each level of skill, against the check that is promised to find it."""

import os
import random
import shutil
import subprocess
import sys

import pytest

from provevi.api import evidence
from provevi.api.store import Store
from provevi.api.verifying import verifying
from provevi.home import Home
from provevi.ledger import blocks, erasing, header, merkle
from provevi.ledger.header import Header
from provevi.ledger.note import Checkpoint, Signer
from tests import feed
from tests.transcripts import hook

ATTACKS = ("edit", "redate", "delete", "reorder", "insert", "replace", "truncate", "drop source")


def attack(ledger, name, rng):
    """Change the latest log, with no care for hashes. Return the first entry hit."""
    db, log = ledger.db, ledger.log()
    seq, other = sorted(rng.sample(range(log.first_entry + 1, log.end), 2))
    block, slot, source = db.execute(
        "SELECT block, slot, source FROM entries WHERE id = ?", (seq,)
    ).get
    match name:
        case "edit":
            slots = ledger.slots(block)
            slots[slot] = slots[slot][0], bytes(slots[slot][1]).replace(b"a", b"b", 1)
            db.execute("UPDATE blocks SET data = ? WHERE id = ?", (blocks.pack(slots).data, block))
        case "redate":
            forged = ledger.header(seq)[:2] + (1).to_bytes(8) + ledger.header(seq)[10:]
            db.execute("UPDATE entries SET header = ? WHERE id = ?", (forged, seq))
        case "delete":
            db.execute("DELETE FROM entries WHERE id = ?", (seq,))
        case "reorder":
            for old, new in ((seq, -1), (other, seq), (-1, other)):
                move = "UPDATE entries SET id = ?1, seq = ?1 - ?3 WHERE id = ?2"
                db.execute(move, (new, old, log.first_entry))
        case "insert":
            db.execute(
                "UPDATE entries SET id = -id - 1, seq = -seq - 1 WHERE id >= ?1;"
                "UPDATE entries SET id = -id, seq = -seq WHERE id < 0",
                (seq,),
            )
            db.execute(
                "INSERT INTO entries (id, log, seq, source, header, block, slot, size) SELECT "
                "id - 1, log, seq - 1, source, header, block, slot, size FROM entries WHERE id = ?",
                (seq + 1,),
            )
        case "replace":
            db.execute(
                "UPDATE entries SET (block, slot, size) = "
                "(SELECT block, slot, size FROM entries WHERE id = ?) WHERE id = ?",
                (other, seq),
            )
        case "truncate":
            db.execute("DELETE FROM entries WHERE id >= ?", (seq,))
        case "drop source":
            db.execute("DELETE FROM entries WHERE source = ?", (source,))
    return seq


def recompute(ledger):
    """Make every hash and count agree with the bodies again, as anyone can. Return the tree."""
    db, log = ledger.db, ledger.log()
    entries = list(ledger.entries_from(log.first_entry, as_stored=True))
    ends = {}
    for entry in ledger.entries_at(range(log.first_entry), as_stored=True):
        ends[entry.source] = (
            Header.from_bytes(entry.header).position + 1,
            merkle.leaf_hash(entry.header),
        )
    tree = merkle.Tree()
    for entry in entries:
        old = Header.from_bytes(entry.header)
        position, previous = ends.get(entry.source, (0, header.NO_PREVIOUS))
        fields = *old[:4], position, previous, header.commit(entry.salt, entry.body)
        forged = header.LAYOUT.pack(*fields) + old.tail
        db.execute(
            "UPDATE entries SET id = ?, seq = ?, header = ? WHERE id = ?",
            (log.first_entry + tree.size, tree.size, forged, entry.id),
        )
        tree.append(merkle.leaf_hash(forged))
        ends[entry.source] = position + 1, merkle.leaf_hash(forged)
    db.execute("DELETE FROM sources WHERE id NOT IN (SELECT source FROM entries)")
    for source, end in ends.items():
        db.execute("UPDATE sources SET length = ?, head = ? WHERE id = ?", (*end, source))
    db.execute("UPDATE logs SET size = ? WHERE id = ?", (tree.size, log.id))
    return tree


def resign(ledger, tree, seed):
    *earlier, log = ledger.logs()
    ledger.home.signing_key.write_bytes(seed)
    saved = (
        Checkpoint(each.origin, each.size, merkle.Tree.from_bytes(each.size, each.peaks).root)
        for each in earlier
    )
    for each, checkpoint in zip(
        (*earlier, log), (*saved, Checkpoint(log.origin, tree.size, tree.root)), strict=True
    ):
        signer = Signer(each.origin, seed)
        ledger.db.execute(
            "UPDATE logs SET verifier_key = ?, checkpoint = ? WHERE id = ?",
            (signer.verifier.text, signer.sign(checkpoint), each.id),
        )
    ledger.db.execute("UPDATE logs SET peaks = ? WHERE id = ?", (b"".join(tree.peaks), log.id))


def verdicts(store, original):
    """Alone, with the key pinned, and with a checkpoint that was kept elsewhere."""
    options = {}, {"key": original.key}, {"against": [original.kept]}
    return [verifying.verify(store, verifying.given(**each)).verdict for each in options]


def test_the_honest_store_is_never_accused(store, original):
    assert verdicts(store, original) == ["intact"] * 3
    resign(store.ledger, recompute(store.ledger), store.home.signing_key.read_bytes())
    feed.hook(store, hook("Stop"), feed.now_ms())
    assert verdicts(store, original) == ["intact"] * 3


@pytest.mark.parametrize("name", ATTACKS)
@pytest.mark.parametrize("seed", range(2))
def test_each_attack_is_found_at_the_promised_level(store, original, name, seed):
    ledger, key = store.ledger, store.home.signing_key.read_bytes()
    seq = attack(ledger, name, random.Random(f"{name} {seed}"))
    result = verifying.verify(store)
    assert result.verdict == "altered"
    if name in ("edit", "redate", "delete", "replace"):
        assert seq in {problem.seq for problem in result.problems}

    tree = recompute(ledger)
    assert verdicts(store, original) == ["altered"] * 3
    resign(ledger, tree, os.urandom(32))
    assert verdicts(store, original) == ["intact", "altered", "altered"]
    resign(ledger, tree, key)
    assert verdicts(store, original) == ["intact", "intact", "altered"]


def test_a_rollback_and_a_fork_show_against_a_kept_checkpoint(original, home):
    with Store(Home(shutil.copytree(original.early, home.path))) as store:
        # The pinned key names a later log than this copy has.
        assert verdicts(store, original) == ["intact", "unchecked", "altered"]
        for _ in range(3):
            feed.hook(store, hook("Stop"), feed.now_ms())
        evidence.checkpoint(store)
        assert verdicts(store, original) == ["intact", "unchecked", "altered"]


def test_the_earlier_log_is_fixed_by_the_later(store, original):
    first = store.ledger.logs()[0]
    tree = merkle.Tree()
    for encoded in store.ledger.headers(first, 0, first.size - 1):
        tree.append(merkle.leaf_hash(encoded))
    note = Signer(first.origin, store.home.signing_key.read_bytes()).sign(
        Checkpoint(first.origin, tree.size, tree.root)
    )
    db = store.ledger.db
    db.execute("DELETE FROM entries WHERE id = ?", (tree.size,))
    db.execute("UPDATE entries SET id = id - 1 WHERE id > ?", (tree.size,))
    db.execute(
        "UPDATE logs SET size = ?, checkpoint = ?, peaks = ? WHERE id = ?",
        (tree.size, note, b"".join(tree.peaks), first.id),
    )
    problems = verifying.verify(store).problems
    assert "its log doesn't follow the one before it" in {each.what for each in problems}


def test_an_erasure_by_someone_with_the_key_is_never_silent(store, original):
    before = verifying.verify(store).erased
    with erasing.amending(store.ledger):
        erasing.erase(store.ledger, [store.ledger.end() - 1], b"{}")
    result = verifying.verify(store, verifying.given(against=[original.kept]))
    assert (result.ok, result.erased) == (True, before + 1)


@pytest.mark.parametrize("seed", range(40))
def test_a_flipped_bit_in_the_file_changes_no_entry_unnoticed(original, home, seed):
    shutil.copytree(original.path, home.path)
    with Store(home) as store:
        before = list(store.ledger.entries_from(0))
    rng, data = random.Random(seed), bytearray(home.ledger.read_bytes())
    used = [at for at in rng.sample(range(4096, len(data)), 200) if data[at]]
    data[used[0]] ^= 1 << rng.randrange(8)
    home.ledger.write_bytes(data)
    if verifying.verify_home(home, None, verifying.OFFLINE, False).ok:
        with Store(home) as store:
            assert list(store.ledger.entries_from(0)) == before


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE entries SET header = CAST(header AS TEXT) WHERE length(header) = 130",
        "UPDATE logs SET checkpoint = CAST(x'ff' AS TEXT)",
        "UPDATE sources SET key = CAST(x'ff' AS TEXT) WHERE id = 1",
        "UPDATE blocks SET data = CAST(x'ff' AS TEXT)",
        "UPDATE entries SET slot = 'first', size = 0.5, seq = 'x' || seq, erased_by = x'00'",
        "INSERT INTO sources SELECT 999, log + 1, key, repetitive, length, head FROM sources "
        "WHERE id = 2; UPDATE entries SET source = 999 WHERE source = 2 AND id % 2",
        "PRAGMA user_version = 1",
    ],
)
def test_tricks_with_the_database_give_a_verdict(store, change):
    store.ledger.db.execute(change)
    assert verifying.verify_home(store.home, None, verifying.OFFLINE, False).verdict == "altered"


@pytest.mark.parametrize("left", [None, 0, 10, 5000])
def test_a_destroyed_ledger_is_altered_and_stays_as_it_is(original, home, left):
    shutil.copytree(original.path, home.path)
    home.ledger.unlink() if left is None else os.truncate(home.ledger, left)
    for _ in range(2):
        assert verifying.verify_home(home, None, verifying.OFFLINE, False).verdict == "altered"


def test_a_copy_that_cant_be_written_is_verified(original, home):
    shutil.copytree(original.path, home.path)
    subprocess.run(["chmod", "-R", "a-w", home.path], check=True)
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] * (os.getuid() == 0)
    for words in (["verify", "--deep"], ["prove", "3"], ["sessions"]):
        subprocess.run([*as_a_user, sys.executable, "-m", "provevi", *words], check=True)
    subprocess.run(["chmod", "-R", "u+w", home.path], check=True)
