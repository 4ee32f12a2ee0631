"""Outages, restores, copies and rewrites, on either side."""

import random
from contextlib import closing, suppress

import pytest

from provevi.anchors import hubs
from provevi.api import membership, recording
from provevi.api.backup import backup
from provevi.api.backup.restoring import prepared
from provevi.api.erasing.secret import SecretErasure
from provevi.api.erasing.sessions import Pruning, SessionErasure
from provevi.api.store import Store
from provevi.api.verifying import verifying
from provevi.export.answers import Unavailable
from provevi.home import Home
from provevi.hub.mirror import mirror
from provevi.ledger import blocks
from provevi.ledger.note import Verifier, claimed_checkpoint
from provevi.model.sync import Conflict
from provevi.sync import joining, sender, wire
from provevi.sync.link import Link
from tests import feed
from tests.rollouts import Rollout
from tests.sync.rig import Hub, is_sound, listed, roll_back, share, snapshot, sync, usage
from tests.transcripts import Transcript


def record(home, folder, *sessions, hub=None):
    with Store(home) as store:
        feed.files(store, folder, *(Transcript(each).turn() for each in sessions))
        return hub and sync(store, hub)


def flags(hub):
    return [flag for machine in hub.ask(mirror.machines) for flag in machine.flags]


@pytest.mark.parametrize(
    ("kind", "since"), [("rollback", []), ("fork", ["c"]), ("fork", ["c", "d"])]
)
def test_a_rewritten_history_is_refused_and_flagged_until_it_is_owned(
    home, hub, tmp_path, kind, since
):
    record(home, tmp_path, "a", hub=hub)
    saved = snapshot(home, tmp_path / "saved")
    record(home, tmp_path, "b", hub=hub)
    roll_back(home, saved)
    record(home, tmp_path, *since) if since else None
    with Store(home) as store:
        for _ in range(2):
            with pytest.raises(Conflict, match="--accept"):
                joining.sync(store)
        (flag,) = flags(hub)
        key = Verifier.from_text(store.ledger.log().verifier_key)
        assert (flag.kind, flag.reason, key.open(*flag.held).size) == (kind, None, 10)
        assert key.open(*flag.offered).size == store.ledger.end()
        assert hub.sessions() == ["a", "b"]
        assert recording.status(store).hub.refused
        assert [each.level for each in membership.checks(home)] == ["problem"]
        assert not verifying.verify(store).ok

        joining.sync(store, "I restored a snapshot")
        assert [each.reason for each in flags(hub)] == ["I restored a snapshot"]
        assert hub.sessions() == ["a", "b", *since]
        assert len(hub.ask(feed.records)) == 5 * len(hub.sessions())
        assert is_sound(store) and not recording.status(store).hub.refused
        (anchor,) = verifying.verify(store).anchors
        assert anchor.entries == store.ledger.end()
        SessionErasure(store, "a", "why").carry_out()
        joining.sync(store)
    assert hub.sessions() == ["b", *since]
    assert "only one history" in " ".join(hub.check().not_established)


def test_restore_keeps_the_hubs_last_cosignature(home, hub, tmp_path):
    record(home, tmp_path, "a", hub=hub)
    backup.make(home, file := tmp_path / "saved.zip")
    record(home, tmp_path, "b", hub=hub)
    joining.leave(home)
    before = hubs.standing(home, hub.url)
    with prepared(Home(home.path), file) as restoration:
        restoration.apply()

    after = hubs.standing(home, hub.url)
    assert after.cosigned == before.cosigned and claimed_checkpoint(after.cosigned).size == 10
    # Entries 5 to 9 will be other ones, which that choice never covered.
    assert [[end for _, end in each.earlier] for each in (before, after)] == [[10], [5]]
    assert "rollback" in " ".join(restoration.outlook.warnings)
    with Store(Home(home.path)) as store:
        assert not verifying.verify(store).ok
        share(store, hub)
        joining.sync(store, "restored")
        assert is_sound(store)


def test_what_a_restored_store_reads_again_counts_once(home, hub, tmp_path):
    def grow(number):
        talk.begin(number, "Zanzibar").answer().counter(10 * number, 10)
        with Store(home) as store:
            feed.files(store, tmp_path, talk)
            return sync(store, hub)

    talk = Rollout()
    grow(1)
    saved = snapshot(home, tmp_path / "saved")
    grow(2)
    grow(3)
    roll_back(home, saved)
    with pytest.raises(Conflict):
        grow(4)
    with Store(home) as store:
        joining.sync(store, "restored")
        assert (hub.ask(usage), hub.ask(bodies)) == (usage(store), bodies(store))
        hub.check()
        SessionErasure(store, talk.id, "why").carry_out()
        joining.sync(store)
    assert not hub.holds("Zanzibar")
    hub.check()


def test_a_ledger_that_was_started_anew_is_refused(home, hub, tmp_path):
    record(home, tmp_path, "a", hub=hub)
    for path in home.path.glob("*.db*"):
        path.unlink()
    with pytest.raises(Conflict, match="rolled back"):
        record(home, tmp_path, "b", hub=hub)


def test_a_store_that_moves_goes_on_as_the_same_machine(home, hub, tmp_path):
    record(home, tmp_path, "a", hub=hub)
    record(home, tmp_path, "b")
    record(Home(snapshot(home, tmp_path / "moved")), tmp_path, "c", hub=hub)
    (machine,) = hub.ask(mirror.machines)
    assert [(log.entries, log.is_cosigned) for log in machine.logs] == [(10, False), (6, True)]
    assert (hub.sessions(), machine.flags) == (["a", "b", "c"], [])
    hub.check()


@pytest.mark.parametrize("is_copy_first", [True, False])
def test_a_store_and_its_copy_both_go_on(home, hub, tmp_path, is_copy_first):
    record(home, tmp_path, "a", hub=hub)
    homes = [home, Home(snapshot(home, tmp_path / "copy"))]
    first, second = reversed(homes) if is_copy_first else homes
    record(first, tmp_path, "b", hub=hub)
    with pytest.raises(Conflict):
        record(second, tmp_path, "c", hub=hub)
    with Store(second) as store:
        joining.sync(store, "a second laptop")
    record(first, tmp_path, "d", hub=hub)
    record(second, tmp_path, "e", hub=hub)
    assert (hub.sessions(), len(hub.ask(feed.records))) == (list("abcde"), 25)
    cosigned = [log.origin for m in hub.ask(mirror.machines) for log in m.logs if log.is_cosigned]
    assert len(set(cosigned)) == 2
    hub.check()


def test_a_member_has_several_machines_and_a_machine_joins_hubs_in_turn(home, hub, tmp_path):
    record(Home(tmp_path / "laptop"), tmp_path, "z", hub=hub)
    with closing(Hub(tmp_path / "second")) as second:
        for session, each in (("a", hub), ("b", second), ("c", hub)):
            record(home, tmp_path, session, hub=each)
        assert (hub.sessions(), second.sessions()) == (list("abcz"), list("ab"))
    assert [each.entries for each in hub.ask(mirror.machines)] == [5, 15]
    with Store(home) as store:
        assert sorted(each.entries for each in verifying.verify(store).anchors) == [10, 15]


def test_a_busy_hub_is_waited_for_as_long_as_it_says(store, hub, tmp_path, monkeypatch):
    monkeypatch.setattr(joining, "time", type("Clock", (), {"sleep": (waits := []).append}))
    hub.faults += [(429, {"Retry-After": "7"}), (503, {})]
    record(store.home, tmp_path, "a", hub=hub)
    assert (waits, hub.sessions()) == ([7, 1], ["a"])


def test_a_redirect_isnt_followed(store, hub, tmp_path):
    hub.faults.append((307, {"Location": f"{hub.url}/sync/entries"}))
    with pytest.raises(Unavailable, match="redirect"):
        record(store.home, tmp_path, "a", hub=hub)
    assert not hub.batches


def test_a_body_that_is_too_large_holds_up_only_its_source(store, hub, tmp_path):
    large = Transcript("large").turn(output=random.Random(1).randbytes(40_000).hex())
    feed.files(store, tmp_path, large, Transcript("small").turn())
    hub.most_bytes = 20_000
    assert "too large" in sync(store, hub).notes[0]
    assert hub.ask(usage)["small"] == usage(store)["small"]
    hub.most_bytes = 100_000
    joining.sync(store)
    assert hub.ask(usage) == usage(store)


def test_a_body_that_the_hub_cant_read_holds_up_only_its_source(store, hub, tmp_path, monkeypatch):
    feed.files(store, tmp_path, Transcript("new").turn("Zanzibar"), Transcript("usual").turn())
    with monkeypatch.context() as older:
        older.setattr(
            "provevi.hub.mirror.bodies.may_travel", lambda record: b"Zanzibar" not in record.data
        )
        (note,) = sync(store, hub).notes
    assert ("the rest of its source wait" in note, hub.sessions()) == (True, ["usual"])
    assert not joining.sync(store).notes
    assert hub.ask(usage) == usage(store)


@pytest.mark.parametrize("damage", ["block", "commitment"])
def test_a_damaged_body_is_told_and_passed_over(store, hub, tmp_path, damage):
    feed.files(store, tmp_path, talk := Transcript().turn("Zanzibar"))
    store.refresh()
    ((block, data),) = store.ledger.db.execute("SELECT id, data FROM blocks")
    slots = [(bytes(16), bytes(body)) for _, body in blocks.unpack(data)]
    (sealed,) = blocks.seal_salted([(slot, bytes(32)) for slot in slots])
    data = b"noise" if damage == "block" else sealed.block.data
    store.ledger.db.execute("UPDATE blocks SET data = ? WHERE id = ?", (data, block))
    with Store(store.home) as later:
        feed.files(later, tmp_path, talk.turn("Quokka"))
        assert "Entry 0 is damaged" in sync(later, hub).notes[0]
    assert (hub.holds("Zanzibar"), hub.holds("Quokka")) == (False, True)
    assert "What 5 records of machine 1" in " ".join(hub.check().not_established)


def test_a_full_hub_keeps_none_of_a_batch_and_takes_it_later(store, hub, tmp_path, monkeypatch):
    def allow(pages):
        hub.ask(lambda own: own.ledger.db.pragma("max_page_count", pages))

    monkeypatch.setattr(joining, "TRIES", 1)
    record(store.home, tmp_path, "a", hub=hub)
    feed.files(store, tmp_path, Transcript().turn(output=random.Random(1).randbytes(99_000).hex()))
    allow(1)
    with pytest.raises(Unavailable, match="answered 50"):
        joining.sync(store)
    assert [each.entries for each in hub.ask(mirror.machines)] == [5]
    allow(1_000_000)
    joining.sync(store)
    assert hub.ask(bodies) == bodies(store) and hub.check()


def test_a_lost_connection_is_explained_in_the_hubs_terms(store, hub, tmp_path):
    hub.faults.append("drop")
    with pytest.raises(Unavailable, match=r"check that the port is the hub's"):
        record(store.home, tmp_path, "a", hub=hub)


def test_a_live_event_goes_ahead_of_a_backlog(store, hub, tmp_path, monkeypatch):
    monkeypatch.setattr(sender, "ROOM_BYTES", 5000)
    record(store.home, tmp_path, *(f"old{n}" for n in range(20)))
    share(store, hub)
    with Link(joined := membership.load(store.home)) as link:
        live = sender.Sender(store, joined, link)
        while not live.report.bodies:
            live.step()
        record(store.home, tmp_path, "live")
        assert live.step()
    assert membership.status(store).has_backlog
    assert "live" in hub.sessions() and len(hub.sessions()) < 5
    first, _ = wire.decode(hub.batches[0])
    assert first.proof and len(first.headers) < claimed_checkpoint(first.checkpoint).size


class World:
    """A machine with a live sender, and all that can happen to it and its hub."""

    def __init__(self, store, hub, folder, rng):
        self.store, self.hub, self.folder, self.rng = store, hub, folder, rng
        self.talks, self.secrets, self.gone, self.saved = [], [], [], None
        self.choose()

    def choose(self):
        share(self.store, self.hub, self.rng.choice([None, [], ["/code/a"], ["/code/b"]]))
        self.crash()

    def crash(self):
        joined = membership.load(self.store.home)
        self.sender = sender.Sender(self.store, joined, Link(joined))

    def append(self):
        if not self.talks or self.rng.random() < 0.4:
            name = f"s{self.rng.getrandbits(40):x}"
            self.talks.append(Transcript(name, f"/code/{self.rng.choice('ab')}"))
        words = [f"zq{self.rng.getrandbits(40):010x}" for _ in range(2)]
        self.secrets += words
        feed.files(self.store, self.folder, self.rng.choice(self.talks).turn(" ".join(words)))

    def erase(self):
        if names := listed(self.store):
            SessionErasure(self.store, self.rng.choice(names), "why").carry_out()

    def prune(self):
        Pruning(self.store, "1d").carry_out()

    def replace(self):
        if self.secrets:
            self.gone.append(self.secrets.pop())
            SecretErasure(self.store, "why", {self.gone[-1].encode(): 1}).carry_out()

    def send(self):
        self.hub.faults[:] = [self.rng.choice(["drop", "lose", None, None, None])]
        with suppress(Unavailable):
            for _ in range(self.rng.randint(1, 5)):
                self.sender.step()
        self.hub.faults.clear()

    def restore_hub(self):
        if not self.hub.home.is_local:
            return
        if not self.saved:
            self.saved = snapshot(self.hub.home, self.folder / "saved")
        else:
            self.hub.restore(self.saved)


@pytest.mark.parametrize("seed", range(8))
def test_whatever_happens_the_hub_ends_with_the_machines_totals(
    store, hub, tmp_path, monkeypatch, seed
):
    rng = random.Random(seed)
    monkeypatch.setattr(sender, "ROOM_BYTES", rng.choice([700, 3000, 1 << 20]))
    world = World(store, hub, tmp_path, rng)
    weights = {"append": 8, "send": 10, "replace": 4, "choose": 3, "crash": 2, "erase": 1}
    weights |= {"prune": 0.5, "restore_hub": 1.5}
    for action in rng.choices(list(weights), list(weights.values()), k=35):
        getattr(world, action)()
    sync(store, hub, [])
    assert not any(map(hub.holds, world.gone))
    hub.check()
    sync(store, hub)
    assert (hub.ask(usage), hub.sessions()) == (usage(store), listed(store))
    assert bodies(store) == hub.ask(bodies)
    assert hub.check() and is_sound(store) and not flags(hub)


def bodies(store):
    found = (entry.body for entry in store.ledger.entries_from(0))
    return sorted(body for body in found if body and b'"marker"' not in body.partition(b"\n")[0])
