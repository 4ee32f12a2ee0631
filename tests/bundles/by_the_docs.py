"""A verifier written from docs/reference/format.md. It shares no code with provevi."""

import io
import json
import struct
import zipfile
from base64 import b64decode
from hashlib import sha256
from itertools import count, takewhile

import zstandard
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey


def h(*parts):
    return sha256(b"".join(parts)).digest()


def open_note(note, key):
    text, _, signatures = note.rpartition(b"\n\n")
    signature = b64decode(signatures.split(b"\n")[0].split(b" ")[2])[4:]
    public = b64decode(key.split("+", 2)[2])[1:]
    Ed25519PublicKey.from_public_bytes(public).verify(signature, text + b"\n")
    return text.decode().split("\n")


def checkpoint(note, key):
    origin, size, root = open_note(note, key)
    return origin, int(size), b64decode(root)


def root_of(stack):
    root = stack[-1][1]
    for _, left in reversed(stack[:-1]):
        root = h(b"\1", left, root)
    return root


def included(leaf, index, size, hashes):
    last, hashes = size - 1, list(hashes)
    while last:
        if index & 1:
            leaf = h(b"\1", hashes.pop(0), leaf)
        elif index < last:
            leaf = h(b"\1", leaf, hashes.pop(0))
        index, last = index >> 1, last >> 1
    return None if hashes else leaf


def verify(path, key):
    """Return each entry's state, by its seq."""
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    manifest = files.pop("manifest.json")
    assert open_note(files.pop("manifest.sig"), key) == ["provevi/bundle/v1", h(manifest).hex()]
    proofs = {name: files.pop(name) for name in list(files) if name.startswith("proofs/")}
    assert json.loads(manifest)["files"] == {name: h(data).hex() for name, data in files.items()}

    lines = iter(files["entries.txt"].decode().splitlines())
    unpacker = zstandard.ZstdDecompressor()
    bodies = io.BytesIO(unpacker.stream_reader(files["bodies.zst"], read_across_frames=True).read())
    seq, before, roots, ends, states, places, erased = 0, None, set(), {}, {}, {}, set()
    for note in takewhile(bool, (files.get(f"logs/{n}.checkpoint") for n in count())):
        origin, size, root = checkpoint(note, key)
        stack, at = [], 0
        while at < size:
            what, number, data, *state = next(lines).split(" ")
            data, width = b64decode(data), int(number) if what == "subtree" else 1
            assert at % width == 0
            is_succession = what == "entry" and data[1] == 4
            assert is_succession == (before is not None and at == 0)
            if what == "entry":
                header, data = data, h(b"\0", data)
                chain, position = header[10:26], int.from_bytes(header[26:34])
                assert (int(number), header[0]) == (seq, 1)
                assert (position, header[34:66]) == ends.get(chain, (0, bytes(32)))[:2]
                ends[chain] = position + 1, data, header, at, size, root, note
                states[seq], places[seq] = state[0], (chain, position)
                if state[0] == "present":
                    salted = bodies.read(32 + int(state[1]))
                    assert h(b"provevi/body/v1\n", salted) == header[66:98]
                if header[1] == 1:
                    for start, length in struct.iter_unpack(">QQ", header[98:]):
                        erased |= {(chain, each) for each in range(start, start + length)}
                assert not is_succession or header[98:] == before
            stack.append((width, data))
            while len(stack) > 1 and stack[-1][0] == stack[-2][0]:
                stack[-2:] = [(2 * stack[-1][0], h(b"\1", stack[-2][1], stack[-1][1]))]
            at, seq = at + width, seq + width
            roots.add((origin, at, root_of(stack)))
        assert not size or (origin, size, root) in roots
        before = size.to_bytes(8) + root
    assert (next(lines, None), bodies.read()) == (None, b"")
    assert erased == {places[seq] for seq, state in states.items() if state == "erased"}

    for name, note in files.items():
        if name.startswith("anchors/") and name.endswith(".checkpoint"):
            assert checkpoint(note, key) in roots
    for chain, (_, leaf, header, index, size, root, note) in ends.items():
        assert proofs.pop(f"proofs/{chain.hex()}.header") == header
        start, _, rest = proofs.pop(f"proofs/{chain.hex()}.tlog-proof").partition(b"\n\n")
        first, second, *hashes = start.decode().split("\n")
        assert (first, second, rest) == ("c2sp.org/tlog-proof@v1", f"index {index}", note)
        assert included(leaf, index, size, map(b64decode, hashes)) == root
    assert not proofs
    return states
