"""What a bundle holds, what it keeps back, and what its recipient reads."""

import json
import random
import stat
import subprocess
import tracemalloc
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from provevi.api import bundling, evidence
from provevi.api.erasing.sessions import SessionErasure
from provevi.api.store import Store
from provevi.api.verifying import verifying
from provevi.errors import NotFound, ProveviError, WrongCall
from provevi.ledger import blocks
from provevi.model.bundles import Disclosure
from provevi.model.records import Origin, Record
from provevi.model.views import Filters
from tests import feed
from tests.anchors import rig
from tests.bundles import by_the_docs
from tests.bundles.forging import check, everything, members, said, write
from tests.codex_scene import improvised
from tests.genai import program
from tests.transcripts import Transcript, hook

GO_CHECKER = Path(__file__).parents[2] / ".cache" / "bin" / "tlog-check"


def read(path):
    with bundling.opened(path) as found:
        return found.show(found.session, content=True)


def add_bodies(store, bodies):
    origin = Origin("claude-code", "body", "body", "s1", "s1", "a.request.json")
    for body in bodies:
        with store.ledger.writing():
            store.ledger.append(b"b" * 16, blocks.seal([Record(origin, body).to_body()]))


def test_a_bundle_with_a_full_life_verifies_under_every_flag(sent):
    trust = {"witnesses": [sent.witness], "tsa_roots": [sent.root]}
    result = check(sent.path, key=sent.key, against=[sent.kept, sent.synced], **trust)
    assert (result.ok, result.pinned, result.session) == (True, True, "s1")
    assert (result.erased, result.replaced, result.withheld, result.missing) == (1, 1, 1, 0)
    assert result.present == result.entries - 2
    covered = {each.kind: each.entries for each in result.anchors}
    assert covered["kept"] == covered["witnessed"] == result.entries
    assert covered["timestamped"] == result.entries - 3 - 5  # Three hooks and a turn came later.
    assert f"through entry {result.through}" in said(result)
    assert "Pass --witness" in said(check(sent.path))
    assert stat.S_IMODE(sent.path.stat().st_mode) == 0o600


def test_the_docs_are_enough_to_write_a_verifier(sent):
    states = list(by_the_docs.verify(sent.path, sent.key).values())
    found = [states.count(state) for state in ("present", "withheld", "erased")]
    assert found == [sent.report.present, 1, 1]


@pytest.mark.agents
def test_go_accepts_the_proof_of_each_chain(sent, tmp_path):
    zipfile.ZipFile(sent.path).extractall(tmp_path)
    keys = {
        key.read_text().partition("+")[0]: key.read_text() for key in tmp_path.glob("logs/*.key")
    }
    proofs = list(tmp_path.glob("proofs/*.tlog-proof"))
    assert len(proofs) == sent.report.chains
    for proof in proofs:
        key = keys[proof.read_text().split("\n\n")[1].partition("\n")[0]].strip()
        command = [GO_CHECKER, key, "inclusion", proof, proof.with_suffix(".header")]
        assert subprocess.check_output(command) == b"ok\n"


def test_the_recipient_reads_what_the_store_shows_and_nothing_of_others(sent):
    with Store(sent.home) as store:
        expected = store.show("s1", content=True)
    found = read(sent.path)
    assert (found.session, found.activities) == (expected.session, expected.activities)
    for word in (b"zanzibar", b"neighbour", b"swordfish"):
        assert word not in everything(sent.path).lower()


def test_a_reason_is_disclosed_only_on_request(sent, path):
    with Store(sent.home) as store:
        bundling.save(store, "s1", path, Disclosure(reasons=True))
    assert "gives the reason 'it leaked in Zanzibar'" in said(check(path))


@pytest.mark.parametrize("seed", range(4))
def test_a_session_on_every_route_reads_the_same(store, tmp_path, path, seed):
    scene = improvised(random.Random(seed))
    scene.feed(store, tmp_path)
    assert bundling.save(store, scene.main.id, path).withheld == 0
    expected, found = store.show(scene.main.id, content=True), read(path)
    assert (found.session, found.activities) == (expected.session, expected.activities)


def test_without_content_nothing_is_named(store, tmp_path, path):
    feed.files(store, tmp_path, Transcript("quokka-session", "/code/quokka").turn("Quokka."))
    report = bundling.save(store, "last", path, Disclosure(content=False))
    assert (report.present, report.withheld) == (0, report.entries)
    for word in (b"quokka", b"claude", str(tmp_path).encode()):
        assert word not in everything(path).lower()
    assert "Which session it is" in said(check(path))
    with pytest.raises(NotFound, match="no content"):
        read(path)


def test_a_withheld_entry_takes_its_replacement_with_it(sent, path):
    with Store(sent.home) as store:
        seq = next(entry.seq for entry, _ in evidence.log(store, "s1") if entry.replaced_by)
        bundling.save(store, "s1", path, Disclosure(withhold=frozenset([seq])))
        with pytest.raises(WrongCall, match="isn't one of this session's"):
            bundling.save(store, "s1", path, Disclosure(withhold=frozenset([0])))
    assert b"It is " in everything(sent.path)
    assert b"It is " not in everything(path)


def test_withholding_names_the_other_entries_of_the_activity(store, tmp_path, path):
    feed.files(store, tmp_path, Transcript().turn(output="Quokka"))
    report = bundling.save(store, "s1", path, Disclosure(withhold=frozenset([3])))
    assert b"Quokka" not in everything(path)
    assert report.notes[0].endswith("are in it: 2")


def test_a_fork_keeps_back_what_it_copied_and_has_the_same_totals(store, tmp_path, path):
    original = Transcript().turn("Quokka")
    original.add("attachment", attachment={"type": "note", "content": "Quokka"})
    feed.files(store, tmp_path, original, original.fork("fork").turn("Mine."))
    assert "--with-history" in bundling.save(store, "fork", path).notes[0]
    assert b"Quokka" not in everything(path)
    assert read(path).session == store.show("fork").session
    bundling.save(store, "fork", path, Disclosure(history=True))
    assert read(path).session.model_calls == 4
    bundling.save(store, "s1", path)
    assert b"Mine." not in everything(path)
    assert read(path).session == store.show("s1").session


def test_a_shared_trace_shows_only_its_own_spans(store, path):
    root = program.span("job")
    turns = {name: program.agent(root, session=name, seconds=1) for name in ("alpha", "bravo")}
    for name, turn in turns.items():
        call = program.chat(turn, attributes=program.saying(f"From {name}."))
        program.send_each(store, *([turn, call] if name == "alpha" else [call, turn]))
    for name, other in (("alpha", "bravo"), ("bravo", "alpha")):
        assert bundling.save(store, name, path).withheld
        assert other.encode() not in everything(path)
        with bundling.opened(path) as found:
            assert feed.totals(found) == feed.totals(store, session=name)
            assert feed.outline(found, name) == feed.outline(store, name)
            assert [hit.session for hit in feed.search(found, "From").hits] == [name]
    SessionErasure(store, "alpha", "alpha asked").carry_out()
    bundling.save(store, "bravo", path, Disclosure(reasons=True))
    assert b"alpha" not in everything(path)


def test_an_older_checkpoint_is_checked_once_the_sender_adds_its_proof(store, tmp_path, path):
    feed.files(store, tmp_path, Transcript().turn())
    rig.grow(store, 6)
    (kept := tmp_path / "kept").write_text(evidence.checkpoint(store))
    rig.grow(store, 30)
    bundling.save(store, "s1", path)
    assert check(path, against=[kept]).verdict == "unchecked"
    bundling.save(store, "s1", path, given=verifying.given(against=[kept]))
    assert [each.entries for each in check(path, against=[kept]).anchors] == [5]
    rig.grow(store)
    kept.write_text(evidence.checkpoint(store))
    assert "the bundle is older" in said(check(path, against=[kept]))


def test_a_damaged_store_gives_no_file(store, tmp_path, path):
    feed.files(store, tmp_path, Transcript().turn())
    store.ledger.db.execute("UPDATE entries SET slot = 0 WHERE id = 2")
    with pytest.raises(ProveviError, match="--withhold 2"):
        bundling.save(store, "s1", path)
    assert [each.name for each in tmp_path.iterdir()] == ["s1.jsonl"]
    assert bundling.save(store, "s1", path, Disclosure(withhold=frozenset([2]))).withheld == 1


def test_a_streamed_or_rezipped_bundle_verifies(sent, path):
    with Store(sent.home) as store:
        path.write_bytes(b"".join(bundling.stream(store, "s1")))
    assert members(path) == members(sent.path)
    assert check(path).ok
    assert check(write(path, dict(sorted(members(path).items())), zipfile.ZIP_DEFLATED)).ok


def test_requests_that_repeat_the_conversation_take_little_room(store, path):
    feed.hook(store, hook("SessionStart"), feed.now_ms())
    text = random.Random(1).randbytes(300_000).hex().encode()
    add_bodies(store, (b'{"a":"%s"}' % text[: 4000 * calls] for calls in range(1, 151)))
    assert bundling.save(store, "s1", path).bytes < 500_000  # Of 45 MB.


def test_bodies_that_pack_too_well_are_padded_and_never_held_at_once(store, path):
    feed.hook(store, hook("SessionStart"), feed.now_ms())
    add_bodies(store, [b'{"a":"%s"}' % (b"a" * 20_000_000)] * 6)
    bundling.save(store, "s1", path)
    tracemalloc.start()
    assert check(path).ok
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8_000_000


def test_the_commands_need_no_store_and_leave_nothing(sent, cli, user, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    found = cli.json("verify", sent.path, "--key", sent.key)
    assert (found["ok"], found["present"]) == (True, sent.report.present)
    shown = cli("show", sent.path)
    assert "And again." in shown.stdout
    assert "withheld 1 entry" in shown.stderr
    assert "cleaned by an erasure" in shown.stderr
    spans = json.loads(cli("export", sent.path, "--format", "otlp-json").stdout)
    assert [*user.iterdir(), *tmp_path.iterdir()] == []
    with Store(sent.home) as store:
        expected = json.loads(b"".join(store.spans(Filters(session="s1"))))

    def ids(request):
        return [each["spanId"] for each in request["resourceSpans"][0]["scopeSpans"][0]["spans"]]

    assert ids(spans) == ids(expected)


def test_a_bundle_can_be_sent_to_a_backend(sent, cli, user):
    with closing(rig.Server()) as backend:
        backend.override = lambda path, body: (200, b"")
        outcome = cli.json("export", sent.path, "--to", backend.url)
    assert (outcome["sessions"], len(backend.requests)) == (1, 1)
    assert not (user / "store" / "ledger.db").exists()


def test_the_command_takes_ranges_and_asks_before_it_overwrites(store, cli, tmp_path, path):
    feed.files(store, tmp_path, Transcript().turn())
    assert cli.json("bundle", "last", "-o", path, "--withhold", 0, "2-3")["withheld"] == 3
    assert "--yes" in cli("bundle", "last", "-o", path, status=1).stderr
    cli("bundle", "last", "-o", store.home.ledger, "--yes", status=2)
    cli("bundle", "last", "-o", path, "--withhold", "x", status=2)
