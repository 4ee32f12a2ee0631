"""Files that are made to harm their reader, or to look different to another program."""

import os
import random
import stat
import struct
import tracemalloc
import zipfile

import pytest
import zstandard

from tests.bundles.forging import Parts, check, members, said, sign, sign_bytes, write

pytestmark = pytest.mark.filterwarnings("ignore:Duplicate name")


def refusal(path):
    tracemalloc.start()
    result = check(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not result.ok
    assert peak < 16_000_000
    assert said(result).replace("\n", "").isprintable()
    return said(result)


def zeros(megabytes):
    return zstandard.compress(bytes(1_000_000)) * megabytes


@pytest.mark.parametrize(
    "name",
    ["../x", "/etc/x", "logs/../x", "logs\\0.key", "readme.txt", "logs/00.key", "a\x1b[2J\n", "x/"],
)
def test_a_strange_name(sent, path, name):
    assert "no part of a bundle" in refusal(write(path, members(sent.path) | {name: b""}))


@pytest.mark.parametrize("name", [f"proofs/{'0' * 32}.header", "anchors/90.tsr", "logs/7.key"])
def test_a_member_that_nothing_checks(sent, path, name):
    files = members(sent.path)
    signed = sign(files | {name: files["logs/1.key"]}, sent.seed)
    assert "belongs to nothing" in refusal(write(path, signed))


def test_a_name_twice(sent, path):
    with zipfile.ZipFile(write(path, members(sent.path)), "a") as archive:
        archive.writestr("README.txt", "Believe this one.")
    assert "twice" in refusal(path)


@pytest.mark.parametrize(
    "field, value",
    [
        ("external_attr", stat.S_IFLNK << 16),
        ("extra", struct.pack("<HH", 0x7075, 9) + b"\1crc.name"),
        ("comment", b"Believe this."),
        ("compress_type", zipfile.ZIP_BZIP2),
    ],
)
def test_a_member_that_is_no_plain_file(sent, path, field, value):
    files, member = members(sent.path), zipfile.ZipInfo("README.txt")
    setattr(member, field, value)
    text = files.pop("README.txt")
    with zipfile.ZipFile(write(path, files), "a") as archive:
        archive.writestr(member, text)
    assert "no plain file" in refusal(path)


def test_bytes_outside_the_members(sent, path):
    honest = sent.path.read_bytes()
    for data in (honest + b"x", honest + honest, b"PK\3\4" + honest, honest[:-30], b"PK\3\4"):
        path.write_bytes(data)
        assert check(path).verdict == "altered"
    with zipfile.ZipFile(write(path, members(sent.path)), "a") as archive:
        archive.writestr("hidden", "Only a program that reads from the start sees this.")
        archive.filelist.pop()
    assert "belong to no member" in refusal(path)


def test_a_member_that_goes_on_past_its_stated_size(sent, path):
    files = members(sent.path)
    text = files.pop("README.txt")
    with zipfile.ZipFile(write(path, files), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README.txt", text + b"Believe this.")
        member = archive.getinfo("README.txt")
        member.file_size, member.CRC = len(text), zipfile.crc32(text)
        archive.fp.seek(member.header_offset)
        archive.fp.write(member.FileHeader())
    assert "damaged" in refusal(path)


def test_a_zip_bomb(sent, path):
    files = members(sent.path) | {"entries.txt": bytes(50_000_000)}
    assert "far more" in refusal(write(path, files, zipfile.ZIP_DEFLATED))


def test_a_zstd_bomb(sent, path):
    parts = Parts(sent.path)
    write(path, sign(parts.files | {"bodies.zst": zeros(10_000)}, sent.seed))
    assert "belong to no entry" in refusal(path)
    for size, words in ((250_000_000, "would unpack to"), (10**17, "more than any entry")):
        for at in parts.where("present"):
            parts.rows[at][0] = parts.rows[at][0]._replace(size=size)
        write(path, sign(parts.joined() | {"bodies.zst": zeros(10_000)}, sent.seed))
        assert words in refusal(path)


def test_a_huge_window(sent, path):
    frame = b"\x28\xb5\x2f\xfd\x00\xa0\x01\x00\x00"  # It asks for a gibibyte.
    write(path, sign(members(sent.path) | {"bodies.zst": frame}, sent.seed))
    assert "bodies.zst is damaged" in refusal(path)


def test_huge_counts(sent, path):
    files = members(sent.path)
    many = {f"proofs/{number:032x}.header": b"" for number in range(70_000)}
    assert "far more members" in refusal(write(path, files | many))
    line = next(line for line in files["entries.txt"].splitlines(True) if b"withheld" in line)
    for entries in (line * 20_000, b"x" * 5_000_000, b"subtree %d %s=\n" % (2**59, b"A" * 43)):
        refusal(write(path, sign(files | {"entries.txt": entries}, sent.seed)))


@pytest.mark.parametrize(
    "manifest",
    [b'{"a":' + b"[" * 200_000, b"\xff", b"[]", b'{"format":1}', b'{"format":1,"format":1}'],
    ids=len,
)
def test_a_manifest_that_cant_be_read(sent, path, manifest):
    assert "manifest" in refusal(write(path, sign_bytes(members(sent.path), sent.seed, manifest)))


def test_what_is_no_bundle_of_ours_is_not_called_altered(sent, path, tmp_path):
    assert check(write(path, sign(members(sent.path), sent.seed, format=2))).verdict == "unchecked"
    path.write_text("Hello.")
    os.mkfifo(tmp_path / "pipe")
    assert {check(each).verdict for each in (path, tmp_path, tmp_path / "pipe")} == {"unchecked"}


def test_no_damage_to_the_file_crashes_or_changes_a_member_unnoticed(sent, path):
    honest, files, rng = sent.path.read_bytes(), members(sent.path), random.Random(1)
    with zipfile.ZipFile(sent.path) as archive:
        records = [each.header_offset + at for each in archive.infolist() for at in range(40)]
        records += range(archive.start_dir, len(honest))
    for at in rng.sample(records, 600):
        path.write_bytes(
            honest[:at] + bytes([rng.choice((0, 255, honest[at] ^ 1))]) + honest[at + 1 :]
        )
        assert not check(path).ok or members(path) == files
