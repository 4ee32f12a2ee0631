import random

import pytest

from provevi.ledger import blocks, checkpoints, erasing, header, packing, proofs
from provevi.ledger.header import EntryKind, Header
from provevi.ledger.merkle import leaf_hash
from tests.ledger.rig import SOURCES, append, copied, named, verify


def erase(ledger, *entries):
    with erasing.amending(ledger):
        return erasing.erase(ledger, entries, b"why")


def replace(ledger, bodies):
    with erasing.amending(ledger):
        for entry, body in bodies.items():
            erasing.replace(ledger, [entry], blocks.seal([body]), b"why")


def read(ledger):
    return {entry.id: entry.body for entry in ledger.entries_from(0) if entry.body}


def slots(ledger):
    ids = ledger.db.execute("SELECT id FROM blocks").fetchall()
    return {bytes(body) for (block,) in ids for _, body in ledger.slots(block)}


def test_an_erasure_names_positions_in_each_chain_and_proofs_still_hold(ledger):
    kept = checkpoints.sign(ledger)
    assert erase(ledger, 0, 2, 6, 3) == 4
    assert erase(ledger, 0) == 0
    first = Header.from_bytes(ledger.header(8))
    assert (first.kind, first.source, first.position) == (1, SOURCES[0], 4)
    assert list(header.RANGE.iter_unpack(first.tail)) == [(0, 2), (3, 1)]
    result = verify(ledger, kept=kept)
    assert (result.ok, result.erased, result.signed) == (True, 4, 10)
    assert proofs.Prover(ledger, ledger.log()).inclusion(2).leaf_index == 2


def test_the_latest_replacement_is_read_in_the_originals_place(ledger):
    replace(ledger, {2: b"cleaned"})
    replace(ledger, {2: b"cleaned twice"})
    (entry,) = ledger.entries_at([2])
    assert (entry.body, entry.erased_by, entry.replaced_by) == (b"cleaned twice", 8, 11)
    assert Header.from_bytes(ledger.header(11)).tail == leaf_hash(entry.header)
    assert next(ledger.entries_at([2], as_stored=True)).body is None
    assert not {b"body 2", b"cleaned"} & slots(ledger)
    assert (verify(ledger).ok, verify(ledger).replaced) == (True, 1)


@pytest.mark.parametrize("seed", range(8))
def test_any_mix_of_work_leaves_exactly_what_was_not_erased(ledger, tmp_path, seed, monkeypatch):
    monkeypatch.setattr(header, "MOST_RANGES", 2)
    rng, expected = random.Random(seed), read(ledger)
    for step in range(25):
        chosen = rng.sample(sorted(expected), min(len(expected), rng.randint(1, 5)))
        match rng.choice(["append", "append", "erase", "replace", "pack", "copy"]):
            case "append":
                bodies = [rng.randbytes(8) for _ in range(rng.randint(1, 6))]
                append(ledger, *bodies, source=rng.choice(SOURCES))
                expected |= zip(range(ledger.end() - len(bodies), 999), bodies, strict=False)
            case "erase":
                erase(ledger, *(e.replaced_by or e.id for e in ledger.entries_at(chosen)))
                expected = {seq: body for seq, body in expected.items() if seq not in chosen}
            case "replace":
                replace(ledger, new := {seq: rng.randbytes(8) for seq in chosen})
                expected |= new
            case "pack":
                packing.pack(ledger)
            case "copy" if ledger.home.is_local:
                ledger = copied(ledger, tmp_path / str(step))
        assert read(ledger) == expected
    assert verify(ledger).problems == []
    assert {body for body in slots(ledger) if len(body) in (6, 8)} == set(expected.values())


def test_an_erasure_that_was_slipped_in_is_found_and_never_signed(ledger):
    with ledger.writing():
        erasing.erase(ledger, [2], b"why")
    assert named(ledger) == {8}
    with pytest.raises(checkpoints.CannotSign, match="erasure"):
        checkpoints.sign(ledger)
    with pytest.raises(checkpoints.CannotSign, match="erasure"):
        erase(ledger, 3)


@pytest.mark.parametrize(
    ("kind", "tail"),
    [
        (EntryKind.ERASURE, lambda ledger: header.RANGE.pack(3, 2)),
        (EntryKind.ERASURE, lambda ledger: header.RANGE.pack(1, 0)),
        (EntryKind.REPLACEMENT, lambda ledger: leaf_hash(ledger.header(0))),
        (EntryKind.REPLACEMENT, lambda ledger: leaf_hash(ledger.header(1))),
        (EntryKind.SUCCESSION, lambda ledger: bytes(40)),
    ],
)
def test_a_signed_header_that_breaks_the_rules_is_named(ledger, kind, tail):
    erase(ledger, 1)
    with erasing.amending(ledger):
        ledger.append(SOURCES[0], blocks.seal([b"x"]), kind=kind, tails=[tail(ledger)])
    assert 9 in named(ledger)
