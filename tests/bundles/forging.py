"""Take a bundle apart and put it together again, as a forger would."""

import io
import json
import zipfile
from hashlib import sha256

import zstandard

from provevi.api import bundling
from provevi.api.verifying import verifying
from provevi.bundles import layout
from provevi.ledger import header, merkle
from provevi.ledger.note import Checkpoint, Proof, Signer, claimed_checkpoint


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write(path, files, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


def unpacked(files):
    reader = zstandard.ZstdDecompressor().stream_reader(
        files["bodies.zst"], read_across_frames=True
    )
    return reader.read()


def everything(path):
    return b"".join([path.read_bytes(), unpacked(members(path))])


def check(path, **flags):
    return bundling.verify(path, verifying.given(**flags))


def said(result):
    found = [*result.problems, *result.unchecked]
    return "\n".join([*(each.what for each in found), *result.established, *result.not_established])


def sign(files, seed, **fields):
    """Make the manifest fit the files again."""
    hashes = {
        name: sha256(data).hexdigest()
        for name, data in files.items()
        if not name.startswith(("proofs/", "manifest."))
    }
    manifest = json.loads(files["manifest.json"]) | {"files": hashes} | fields
    return sign_bytes(files, seed, json.dumps(manifest, separators=(",", ":")).encode())


def sign_bytes(files, seed, manifest):
    origin = files[max(name for name in files if name.endswith(".key"))].decode().partition("+")[0]
    note = Signer(origin, seed).sign_text(layout.signed_text(manifest))
    return files | {"manifest.json": manifest, "manifest.sig": note.encode()}


class Parts:
    """Each row is a line of entries.txt, and the salted body that goes with it."""

    def __init__(self, path):
        self.files = members(path)
        bodies = io.BytesIO(unpacked(self.files))
        lines = map(layout.read_line, self.files["entries.txt"].splitlines(keepends=True))
        self.rows = [
            [line, bodies.read(32 + line.size) if getattr(line, "state", 0) == "present" else b""]
            for line in lines
        ]

    def where(self, state):
        return [at for at, (line, _) in enumerate(self.rows) if getattr(line, "state", 0) == state]

    def joined(self):
        return self.files | {
            "entries.txt": b"".join(line.line for line, _ in self.rows),
            "bodies.zst": zstandard.compress(b"".join(body for _, body in self.rows)),
        }

    def rewritten(self, seed):
        """Make a log of these entries alone, with every hash, proof and signature right."""
        origin = claimed_checkpoint(self.files["logs/0.checkpoint"].decode()).origin
        rows, ends, leaves = [], {}, []
        for line, body in (self.rows[at] for at in self.where("present")):
            old = header.Header.from_bytes(line.header)
            if old.kind == header.EntryKind.RECORD:
                position, previous, *_ = ends.get(old.source, (0, header.NO_PREVIOUS))
                commitment = header.commit(body[:32], body[32:])
                new = header.LAYOUT.pack(*old[:4], position, previous, commitment)
                ends[old.source] = position + 1, merkle.leaf_hash(new), len(rows), new
                rows.append([layout.Listed(len(rows), new, "present", len(body) - 32), body])
                leaves.append(merkle.leaf_hash(new))
        signer = Signer(origin, seed)
        note = signer.sign(Checkpoint(origin, len(leaves), merkle.root_of(leaves)))
        files = {name: self.files[name] for name in ("README.txt", "manifest.json")}
        files |= {"logs/0.key": f"{signer.verifier.text}\n".encode()}
        files |= {"logs/0.checkpoint": note.encode()}
        for chain, (_, _, index, last) in ends.items():
            hashes = merkle.prove_inclusion(
                index, len(leaves), lambda a, b: merkle.root_of(leaves[a:b])
            )
            proof = Proof(index, hashes, note).text.encode()
            files |= dict(zip(layout.proof_members(chain), (proof, last), strict=True))
        self.files, self.rows = files, rows
        return sign(self.joined(), seed)
