"""Batches that no provevi makes, and hubs whose mirror has been edited."""

import random

import msgspec
import pytest
import zstandard
from msgspec.structs import replace

from provevi.capture import intake
from provevi.errors import TooLarge, WrongCall
from provevi.hub.mirror import mirror
from provevi.ledger import blocks, checkpoints, erasing, header, merkle
from provevi.ledger.header import EntryKind
from provevi.ledger.note import Checkpoint, Signer
from provevi.model import signs
from provevi.model.records import Origin, Record
from provevi.model.sync import Batch, Body, Conflict, Share
from provevi.sync import wire
from tests import feed
from tests.sync.rig import sync, usage
from tests.transcripts import Transcript

TABLES = (
    "entries",
    "blocks",
    "machines",
    "mirror_logs",
    "mirror_sources",
    "mirror_entries",
)


class Forger:
    """It has the machine's key. The hub holds five entries, and five more wait."""

    def __init__(self, store, hub, folder):
        self.ledger, self.hub = store.ledger, hub
        feed.files(store, folder, talk := Transcript().turn())
        sync(store, hub)
        feed.files(store, folder, talk.turn())
        self.signer = checkpoints.signer(self.ledger, self.ledger.log())

    def batch(self):
        log, entries = self.ledger.log(), list(self.ledger.entries_from(5, as_stored=True))
        bodies = [Body(each.id, each.salt, each.body) for each in entries]
        made = Batch(machine=1, turn=1, name="m", key=log.verifier_key, checkpoint="", start=5)
        made.headers, made.shares = [each.header for each in entries], [Share(bodies)]
        return self.signed(made)

    def signed(self, batch):
        log = self.ledger.log()
        headers = [*self.ledger.headers(log, 0, 5), *batch.headers]
        root = merkle.root_of(map(merkle.leaf_hash, headers))
        return replace(
            batch, checkpoint=self.signer.sign(Checkpoint(log.origin, len(headers), root))
        )

    def followed_by(self, *kinds_and_tails):
        batch = self.batch()
        for kind, tail in kinds_and_tails:
            last = header.Header.from_bytes(batch.headers[-1])
            link = last.source, last.position + 1, merkle.leaf_hash(batch.headers[-1])
            batch.headers.append(header.LAYOUT.pack(1, kind, 1, *link, bytes(32)) + tail)
        return self.signed(batch)

    def take(self, batch):
        data = batch if isinstance(batch, bytes) else wire.encode(batch, self.signer)
        return self.hub.ask(lambda store: mirror.take(store, data))

    def is_refused(self, batch, error, match=None):
        def dump(store):
            return [store.ledger.db.execute(f"SELECT * FROM {t}").fetchall() for t in TABLES]

        before = self.hub.ask(dump)
        with pytest.raises(error, match=match):
            self.take(batch)
        return self.hub.ask(dump) == before


@pytest.fixture
def forger(store, hub, tmp_path):
    return Forger(store, hub, tmp_path)


def test_a_batch_is_taken_once(forger, store, hub):
    forger.take(forger.batch())
    assert forger.is_refused(forger.batch(), Conflict, "state again")
    assert hub.ask(usage) == usage(store)
    assert hub.ask(mirror.machines)[0].flags == []


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda b: [*b[:-1], replace(b[-1], data=b[-1].data + b" ")], "match its header"),
        (lambda b: [*b[:-1], replace(b[-1], salt=bytes(32))], "match its header"),
        (lambda b: [Body(5, b[0].salt + b[0].data[:1], b[0].data[1:])], "match its header"),
        (lambda b: b[::-1], "out of order"),
        (lambda b: [*b, b[-1]], "twice"),
        (lambda b: [replace(b[0], seq=10)], "no record that"),
        (lambda b: [Body(4, None, b[0].data)], "after a later one"),
        (lambda b: [Body(5, None, b"no record")], "is no record"),
        (lambda b: [], "can't be read"),
    ],
)
def test_a_wrong_body_spoils_its_batch(forger, change, why):
    batch = forger.batch()
    batch.shares = [Share(change(batch.shares[0].bodies))]
    assert forger.is_refused(batch, WrongCall, why)


def erasure(start, count):
    return EntryKind.ERASURE, header.RANGE.pack(start, count)


@pytest.mark.parametrize(
    ("more", "why"),
    [
        ([erasure(0, 11)], "is to come"),
        ([erasure(0, 0)], "erases nothing"),
        ([erasure(2**64 - 1, 2**64 - 1)], "is to come"),
        ([erasure(0, 2), erasure(1, 2)], "erased already"),
        ([erasure(0, 6)], "is erased"),
        ([(EntryKind.REPLACEMENT, bytes(32))], "replaces no"),
        ([(EntryKind.SUCCESSION, bytes(40))], "succession"),
        ([(EntryKind.RECORD, b"x")], "wrong length"),
        ([(9, b"")], "kind 9"),
    ],
)
def test_a_signed_header_must_still_keep_the_rules(forger, more, why):
    assert forger.is_refused(forger.followed_by(*more), WrongCall, why)
    forger.hub.check()


def test_a_chain_with_a_gap_is_refused(forger):
    batch = forger.batch()
    del batch.headers[2]
    assert forger.is_refused(forger.signed(batch), WrongCall, "doesn't follow the last")


@pytest.mark.parametrize("proof", [[], [bytes(32)] * 4])
def test_headers_that_the_checkpoint_doesnt_cover_are_flagged(forger, hub, proof):
    batch = forger.batch()
    assert forger.is_refused(replace(batch, headers=batch.headers[:2], proof=proof), Conflict)
    assert [flag.kind for flag in hub.ask(mirror.machines)[0].flags] == ["fork"]


def test_a_token_without_the_key_can_neither_add_nor_flag(forger, hub):
    batch, thief = forger.batch(), Signer(forger.signer.verifier.name, bytes(32))
    assert forger.is_refused(wire.encode(batch, thief), WrongCall, "isn't signed")
    own = replace(batch, key=thief.verifier.text)
    assert forger.is_refused(wire.encode(own, thief), Conflict, "state again")
    assert hub.ask(mirror.machines)[0].flags == []


def test_any_damage_to_a_batch_is_refused(forger):
    data, rng = wire.encode(forger.batch(), forger.signer), random.Random(1)
    for at in rng.sample(range(len(data)), 40):
        flipped = data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :]
        for damaged in (flipped, data[:at]):
            assert forger.is_refused(damaged, (WrongCall, TooLarge))


def test_a_bomb_isnt_unpacked(forger, monkeypatch):
    monkeypatch.setattr(wire, "BATCH_BYTES", 1000)
    for states_size, error in ((True, TooLarge), (False, WrongCall)):
        packed = zstandard.ZstdCompressor(write_content_size=states_size).compress(bytes(2000))
        assert forger.is_refused(msgspec.msgpack.encode(["", packed]), error, "at most|its size")


@pytest.mark.parametrize(
    "record",
    [
        Record(Origin(signs.OWN, "marker", "read", "", marker="read"), b"{}"),
        Record(
            Origin("codex", "hook", signs.SIGN, "", marker="started"),
            b'{"sign":"lost","at_ms":1,"what":""}',
        ),
        Record(Origin(signs.OWN, "hook", "hook", ""), b"{}"),
    ],
)
def test_a_member_cant_write_the_hubs_markers(forger, record):
    with forger.ledger.writing():
        forger.ledger.append(bytes(16), blocks.seal([record.to_body()]))
    batch = forger.batch()
    batch.shares = [Share(batch.shares[0].bodies[-1:])]
    assert forger.is_refused(batch, WrongCall, "may not send")


def test_a_member_cant_write_into_a_source_of_the_hubs(store, hub):
    origin = Origin("codex", "otlp", "otlp", "s1", "s1")
    key, sealed = (
        intake.source_key(hub.home, origin),
        blocks.seal([Record(origin, b"{}").to_body()]),
    )
    with hub.open() as own:
        for ledger in (own.ledger, store.ledger):
            with ledger.writing():
                ledger.append(key, sealed)
        feed.hook(
            store,
            b'{"session_id":"s1","cwd":"/code/app","hook_event_name":"Stop"}',
            1,
            agent="codex",
        )
        assert sync(store, hub).bodies == 2
        assert len(list(own.ledger.entries_of([own.ledger.source(key)]))) == 1


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE mirror_entries SET header = (SELECT header FROM entries LIMIT 1) WHERE seq = 3",
        "DELETE FROM mirror_entries WHERE seq = 3",
        "DELETE FROM mirror_entries WHERE seq = 11",
        "UPDATE mirror_entries SET entry = 1 WHERE seq = 2",
        "UPDATE mirror_entries SET entry = 999 WHERE seq = 2",
        "UPDATE mirror_entries SET entry = NULL WHERE seq = 2",
        "UPDATE mirror_entries SET erased_by = NULL",
        "UPDATE mirror_logs SET size = 10",
        "UPDATE mirror_logs SET checkpoint = replace(checkpoint, '\n12\n', '\n11\n')",
        "UPDATE mirror_sources SET head = zeroblob(32)",
        "UPDATE machines SET public_key = zeroblob(32)",
        "UPDATE machines SET cosigned = (SELECT checkpoint FROM mirror_logs)",
        "DELETE FROM machines",
        "UPDATE entries SET block = NULL, erased_by = 5 WHERE id = 2",
        "UPDATE blocks SET data = (SELECT data FROM blocks ORDER BY id DESC LIMIT 1)",
    ],
)
def test_verify_finds_an_edit_on_the_hub(forger, store, hub, edit):
    (first,) = store.ledger.entries_at([0])
    with erasing.amending(store.ledger):
        erasing.replace(store.ledger, [0], blocks.seal([first.body]), b"{}")
    sync(store, hub)
    hub.check()
    hub.ask(lambda own: own.ledger.db.execute(edit).fetchall())
    assert hub.ask(mirror.verify).verdict == "altered"
