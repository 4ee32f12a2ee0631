"""Notes, bundles and backups just past each limit, and far past it, under a cap."""

import struct
from datetime import UTC, datetime

import pytest

from provevi import limits
from provevi.anchors import folder
from provevi.api.backup import zipping
from provevi.bundles import layout
from provevi.ledger import header
from provevi.ledger.note import InvalidNote
from provevi.limits import MIB
from tests.bundles import conftest as bundles
from tests.bundles import forging, test_hostile
from tests.faults import caps
from tests.faults.caps import FAR_BYTES, past, write
from tests.fuzz.evidence import CHECKPOINT, SIGNER

pytestmark = pytest.mark.faults

capped, sent, path = caps.capped, bundles.sent, bundles.path
test_a_zip_bomb = test_hostile.test_a_zip_bomb
test_a_zstd_bomb = test_hostile.test_a_zstd_bomb
test_a_huge_window = test_hostile.test_a_huge_window
test_huge_counts_in_a_bundle = test_hostile.test_huge_counts


@past(limits.BACKUP_LIST_BYTES, FAR_BYTES)
def test_the_list_of_a_backup(tmp_path, size):
    end = struct.pack("<4s4xHHII2x", b"PK\5\6", 1, 1, size, 0)
    path = write(tmp_path / "backup.zip", b"", size, end)
    with pytest.raises(zipping.BadBackup, match="too many files"), zipping.opened(path):
        pass


@past(limits.NOTE_FILE_BYTES, FAR_BYTES)
def test_a_file_in_an_anchors_folder(tmp_path, size):
    note = SIGNER.sign(CHECKPOINT).encode()
    write(tmp_path / "anchor/large", note.ljust(limits.NOTE_FILE_BYTES + 1), size)
    write(tmp_path / "anchor/right", note.ljust(limits.NOTE_FILE_BYTES), limits.NOTE_FILE_BYTES)
    assert len([*folder.read(tmp_path / "anchor", SIGNER.verifier, "kept")]) == 1


@past(limits.NOTE_SIGNATURES, 1_000_000)
def test_signatures_of_a_note(size):
    text, _, line = SIGNER.sign(CHECKPOINT).rpartition("\n\n")
    with pytest.raises(InvalidNote, match="isn't a signed note"):
        SIGNER.verifier.open(f"{text}\n\n{line * size}")


@pytest.mark.parametrize("times", [1, 10], ids=["just", "far"])
@pytest.mark.parametrize(
    ("name", "limit"),
    [("logs/{}.key", limits.BUNDLE_LOGS), ("anchors/{}.checkpoint", limits.BUNDLE_ANCHORS)],
)
def test_the_parts_of_a_bundle(sent, path, name, limit, times):
    files = forging.members(sent.path)
    files = {
        name.format(number): files["logs/1.key"] for number in range(limit * times + 1)
    } | files
    found = forging.check(forging.write(path, forging.sign(files, sent.seed)))
    assert f"more than {limit:,}" in forging.said(found)


@past(limits.BUNDLE_PART_BYTES, 200 * MIB)
def test_a_large_part_of_a_bundle(sent, path, size):
    files = forging.members(sent.path) | {"logs/0.checkpoint": b" " * size}
    found = forging.check(forging.write(path, forging.sign(files, sent.seed)))
    assert "of more than 131,072 bytes" in forging.said(found)


@past(limits.BUNDLE_CHAINS, 500_000)
def test_the_chains_of_a_bundle(sent, path, size):
    def first_of(chain):
        source = chain.to_bytes(header.SOURCE_BYTES)
        encoded = header.LAYOUT.pack(1, header.EntryKind.RECORD, 0, source, 0, b"", b"")
        return layout.Listed(chain, encoded, "withheld").line

    files = forging.members(sent.path) | {"entries.txt": b"".join(map(first_of, range(size)))}
    found = forging.check(forging.write(path, forging.sign(files, sent.seed)))
    assert "more than 20,000 chains" in forging.said(found)


@past(limits.BACKUP_DEPTH, 30_000)
def test_a_deep_path_in_a_backup(tmp_path, size):
    files = [("/".join("a" * size), write(tmp_path / "file", b"", 1))]
    zipping.write(path := tmp_path / "backup.zip", files, "0.1.0", datetime.now(UTC))
    with pytest.raises(zipping.BadBackup, match="no plain file of a store"), zipping.opened(path):
        pass
