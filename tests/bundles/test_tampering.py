"""Each attack on a bundle, at each level of skill, against the check that must find it."""

import os
import random

import pytest

from provevi.api import bundling
from provevi.api.store import Store
from provevi.bundles import choosing, layout
from provevi.errors import NotFound, ProveviError
from provevi.ledger.merkle import leaf_hash
from tests.bundles import by_the_docs
from tests.bundles.forging import Parts, check, members, said, sign, write

ATTACKS = ("edit", "redate", "delete", "reorder", "insert", "replace", "truncate", "renumber")


def attack(parts, name, rng):
    """Return the seq of the first entry hit."""
    rows = parts.rows
    at, other = sorted(rng.sample(parts.where("present")[:-1], 2))
    line, body = rows[at]
    match name:
        case "edit":
            rows[at][1] = body[:-1] + bytes([body[-1] ^ 1])
        case "redate":
            rows[at][0] = line._replace(header=line.header[:2] + bytes(8) + line.header[10:])
        case "delete":
            del rows[at]
        case "reorder":
            rows[at], rows[other] = rows[other], rows[at]
        case "insert":
            rows.insert(at, rows[at])
        case "replace":
            rows[at] = [line._replace(size=rows[other][0].size), rows[other][1]]
        case "truncate":
            del rows[other:]
        case "renumber":
            rows[at][0] = line._replace(seq=line.seq + 5000)
    return line.seq


@pytest.mark.parametrize("name", ATTACKS)
@pytest.mark.parametrize("seed", range(4))
def test_each_attack_is_found_at_the_promised_level(sent, path, name, seed):
    def verdicts(files):
        write(path, files)
        flags = {}, {"key": sent.key}, {"against": [sent.early]}, {"witnesses": [sent.witness]}
        return [check(path, **each).verdict for each in flags]

    parts = Parts(sent.path)
    assert verdicts(sign(parts.joined(), sent.seed)) == ["intact"] * 4
    seq = attack(parts, name, random.Random(f"{name} {seed}"))
    assert verdicts(parts.joined()) == ["altered"] * 4
    assert verdicts(sign(parts.joined(), sent.seed)) == ["altered"] * 4
    if name in ("edit", "redate", "replace"):
        assert seq in {problem.seq for problem in check(path).problems}
    with pytest.raises((AssertionError, StopIteration)):
        by_the_docs.verify(path, sent.key)

    assert verdicts(parts.rewritten(os.urandom(32))) == [
        "intact",
        "altered",
        "altered",
        "unchecked",
    ]
    alone, pinned, *outside = verdicts(parts.rewritten(sent.seed))
    assert (alone, pinned) == ("intact", "intact")
    assert "intact" not in outside


def test_a_changed_byte_in_any_member_is_found(sent, path):
    files, rng = members(sent.path), random.Random(1)
    for name, data in files.items():
        for at in {0, len(data) - 1, *rng.sample(range(len(data)), 12)}:
            changed = data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :]
            assert check(write(path, files | {name: changed})).verdict == "altered", (name, at)
        assert check(write(path, files | {name: data + b"\n"})).verdict == "altered", name
        others = {each: files[each] for each in files if each != name}
        assert check(write(path, others)).verdict == "altered", name


def test_swapped_proofs_are_found(sent, path):
    files = members(sent.path)
    first, second, *_ = (name for name in files if name.endswith(".tlog-proof"))
    result = check(write(path, files | {first: files[second], second: files[first]}))
    assert len({problem.seq for problem in result.problems} - {None}) == 2


@pytest.mark.parametrize("was, state", [("present", "erased"), ("erased", "withheld")])
def test_the_sender_cant_lie_about_an_erasure(sent, path, was, state):
    parts = Parts(sent.path)
    line, _ = parts.rows[at := parts.where(was)[0]]
    parts.rows[at] = [line._replace(state=state, size=0), b""]
    result = check(write(path, sign(parts.joined(), sent.seed)))
    assert [problem.seq for problem in result.problems] == [line.seq]
    assert result.missing == (state == "erased")


def test_only_the_sender_can_withhold_and_nobody_can_skip(sent, path):
    parts = Parts(sent.path)
    line, _ = parts.rows[at := parts.where("present")[1]]
    parts.rows[at] = [line._replace(state="withheld", size=0), b""]
    assert check(write(path, parts.joined())).verdict == "altered"
    assert check(write(path, sign(parts.joined(), sent.seed))).withheld == 2
    parts.rows[at][0] = layout.Subtree(1, leaf_hash(line.header))
    assert "of its source" in said(check(write(path, sign(parts.joined(), sent.seed))))


def forge_choice(monkeypatch, change):
    honest = choosing.choose
    monkeypatch.setattr(choosing, "choose", lambda *given: change(honest(*given)))


def test_another_sessions_chain_is_named_and_never_shown(sent, path, monkeypatch):
    forge_choice(monkeypatch, lambda choice: choice._replace(sources=[1, 2, 3]))
    with Store(sent.home) as store:
        bundling.save(store, "s1", path)
    assert "bodies which name neighbour" in said(check(path))
    with bundling.opened(path) as found:
        assert [each.id for each in found.sessions().sessions] == ["s1"]
        assert "1 other session" in found.notes[-1]


def test_a_false_name_is_not_believed(sent, path):
    write(path, sign(members(sent.path), sent.seed, session="x\x1b[2J\nfine"))
    assert "only the sender says so" in said(check(path))
    assert "\x1b" not in said(check(path))
    with pytest.raises(NotFound, match="aren't of the session"), bundling.opened(path):
        pass


def test_an_anchor_of_another_history_is_found(sent, path):
    parts = Parts(sent.path)
    anchors = {name: data for name, data in parts.files.items() if name.startswith("anchors/")}
    write(path, sign(parts.rewritten(sent.seed) | anchors, sent.seed))
    assert check(path, witnesses=[sent.witness]).verdict == "altered"


def test_an_altered_bundle_isnt_read(sent, path, cli):
    parts = Parts(sent.path)
    seq = attack(parts, "edit", random.Random(1))
    write(path, sign(parts.joined(), sent.seed))
    with pytest.raises(ProveviError, match=f"entry {seq} is wrong"), bundling.opened(path):
        pass
    assert cli("export", path, "--format", "otlp-json", status=1).stdout == ""
    assert f"entry {seq}: its body doesn't match" in cli("verify", path, status=1).stdout
