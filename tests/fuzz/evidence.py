"""Targets for evidence. What is accepted must be what was signed."""

import json
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import msgspec
import zstandard

from provevi.api import bundling
from provevi.api.backup import zipping
from provevi.api.store import Store
from provevi.errors import TooLarge, WrongCall
from provevi.home import Home
from provevi.hub.hub import Hub
from provevi.hub.mirror import mirror
from provevi.ledger import checkpoints, merkle
from provevi.ledger.note import (
    Checkpoint,
    Cosigner,
    CosigningKey,
    InvalidNote,
    Proof,
    Signer,
    Verifier,
)
from provevi.model.sync import Batch, Body, Conflict, Opening, Share
from provevi.sync import wire
from tests import feed
from tests.bundles import forging
from tests.fuzz import mutating, records
from tests.transcripts import START, Transcript

SIGNER, WITNESS = Signer("log.example/a", bytes(32)), CosigningKey("witness.example", b"w" * 32)
LEAVES = [merkle.leaf_hash(bytes([number])) for number in range(11)]
CHECKPOINT = Checkpoint("log.example/a", len(LEAVES), merkle.root_of(LEAVES))
NOTE = WITNESS.cosign(SIGNER.sign(CHECKPOINT), 1000)


def notes(folder):
    def check(data):
        text = data.decode(errors="surrogateescape")
        with suppress(InvalidNote):
            assert WITNESS.cosigner.cosigned_at_ms(text) in (None, 1_000_000)
        with suppress(InvalidNote):
            assert SIGNER.verifier.open(text) == CHECKPOINT and text.startswith(CHECKPOINT.text)
            return True
        for kind in (Verifier, Cosigner):
            with suppress(InvalidNote):
                assert kind.from_text(text).text == text.strip()
                return True
        return None

    seeds = NOTE, SIGNER.verifier.text, WITNESS.cosigner.text
    return [each.encode() for each in seeds], mutating.text, check


def proofs(folder):
    def root(start, stop):
        return merkle.root_of(LEAVES[start:stop])

    def check(data):
        with suppress(InvalidNote):
            proof = Proof.from_text(text := data.decode(errors="surrogateescape"))
            assert proof.text == text
            index, hashes, size = proof.leaf_index, proof.hashes, len(LEAVES)
            included = merkle.check_inclusion(
                LEAVES[index % size], index, size, hashes, root(0, size)
            )
            assert included == (
                index < size and hashes == merkle.prove_inclusion(index, size, root)
            )
            grown = merkle.check_consistency(index, size, hashes, root(0, index), root(0, size))
            assert grown == (
                0 < index <= size and hashes == merkle.prove_consistency(index, size, root)
            )
            return included or grown

    ways = merkle.prove_inclusion, merkle.prove_consistency
    seeds = [Proof(at, prove(at, len(LEAVES), root), NOTE) for at in (1, 6, 10) for prove in ways]
    return [each.text.encode() for each in seeds], mutating.text, check


def bundles(folder):
    """An input is a member's name and content, for a sender who signs again, or a whole zip."""
    with _store(folder) as store:
        key = bundling.save(store, "s1", folder / "sent.zip").key
    files, seed = forging.members(folder / "sent.zip"), store.home.signing_key.read_bytes()
    bodies, path = forging.unpacked(files), folder / "changed.zip"

    def check(data):
        name, _, content = data.partition(b"\0")
        if (name := name.decode(errors="replace")) == "manifest.json":
            forging.write(path, forging.sign_bytes(files, seed, content))
        elif name == "bodies":
            forging.write(
                path, forging.sign(files | {"bodies.zst": zstandard.compress(content)}, seed)
            )
        elif name in files:
            changed = files | {name: content}
            forging.write(
                path, changed if name.endswith((".key", ".sig")) else forging.sign(changed, seed)
            )
        else:
            path.write_bytes(data)
        if forging.check(path, key=key).ok:
            found = forging.members(path)
            assert (
                forging.unpacked(found) == bodies and found["entries.txt"] == files["entries.txt"]
            )
            assert name in (*files, "bodies") or found == files
            return True
        return None

    def mutate(data, chance, shake=mutating.shake):
        name, _, content = data.partition(b"\0")
        if name.startswith(b"PK"):
            return shake(data, chance)
        change = mutating.document if name == b"manifest.json" else mutating.text
        return name + b"\0" + change(content, chance, shake)

    seeds = [name.encode() + b"\0" + data for name, data in (files | {"bodies": bodies}).items()]
    return [(folder / "sent.zip").read_bytes(), *seeds], mutate, check


def batches(folder):
    """A member, who has the key, sends a batch. It is stored whole and verifies, or not at all.

    The first line is the batch, and each further one the origin or the data of a body.
    """
    with _store(folder) as store:
        log, entries = store.ledger.log(), list(store.ledger.entries_from(0, as_stored=True))
        signer = checkpoints.signer(store.ledger, log)
    note = signer.sign(Checkpoint(log.origin, len(entries), _root(e.header for e in entries)))
    own = [each for each in entries if each.source == entries[0].source]
    batch = Batch(
        machine=Opening([note]), turn=0, name="m", key=log.verifier_key, checkpoint=note, start=0
    )
    batch.headers = [each.header for each in entries]
    batch.shares = [Share([Body(each.id, None, b"") for each in own])]
    hub, numbers = Hub(folder / "hub"), count()

    def new_member():
        hub.members.add(name := f"dev{next(numbers)}", ())
        return hub.members.named(name)

    member = new_member()

    def check(data):
        nonlocal member
        first, *rows = data.split(b"\n")
        try:
            sent = msgspec.json.decode(first, type=Batch)
        except (ValueError, RecursionError):
            body = data
        else:
            if sent.checkpoint == note:
                sent.checkpoint = signer.sign(
                    Checkpoint(log.origin, len(sent.headers), _root(sent.headers))
                )
                sent.machine = (
                    Opening([sent.checkpoint]) if sent.machine == batch.machine else sent.machine
                )
            bodies = (each for share in sent.shares for each in share.bodies)
            for each, origin, payload in zip(bodies, rows[::2], rows[1::2], strict=False):
                each.data = origin + b"\n" + payload
            body = (
                wire.encode(sent, signer) if all(abs(seq) < 2**63 for seq in sent.causes) else b""
            )
        with hub.store(member) as store:
            before = store.ledger.end()
            try:
                mirror.take(store, body)
            except (WrongCall, TooLarge, Conflict):
                assert (store.ledger.end(), mirror.machines(store)) == (before, [])
                return None
            member = new_member()
            assert (found := mirror.verify(store)).ok, found.problems
            records.question(store)
            return True

    def mutate(data, chance, shake=mutating.shake):
        return (mutating.lines if data.startswith(b"{") else mutating.binary)(data, chance, shake)

    seed = b"\n".join([json.dumps(msgspec.to_builtins(batch)).encode(), *(e.body for e in own)])
    batch.shares = [Share([Body(each.id, each.salt, each.body) for each in own])]
    return [seed, wire.encode(batch, signer)], mutate, check


def backups(folder):
    """A backup is refused, or what it unpacks to was in it."""
    files = {"ledger.db": b"ledger", "keys/secret": b"secret"}
    for number, content in enumerate(files.values()):
        (folder / str(number)).write_bytes(content)
    sources = [(name, folder / str(number)) for number, name in enumerate(files)]
    zipping.write(path := folder / "backup.zip", sources, "1", START)

    def check(data):
        path.write_bytes(data)
        with (
            suppress(zipping.BadBackup),
            tempfile.TemporaryDirectory(dir=folder) as target,
            zipping.opened(path) as archive,
        ):
            archive.unpack(archive.names, Path(target))
            assert all(Path(target, name).read_bytes() in data for name in archive.names)
            return True

    def mutate(data, chance, shake=mutating.shake):
        """A zip whose length has changed is refused at once."""
        at = chance.randrange(len(data))
        return data[:at] + shake(data[at : at + 8], chance).ljust(8)[:8] + data[at + 8 :]

    return [path.read_bytes()], mutate, check


def _root(headers):
    return merkle.root_of(map(merkle.leaf_hash, headers))


def _store(folder):
    store = Store(Home(folder / "sender"))
    feed.files(store, folder, Transcript().turn(), Transcript("other").turn())
    return store
