"""Go's own tlog code accepts the proofs that auditors and witnesses get."""

import subprocess
from pathlib import Path

import pytest

from provevi.api import evidence
from tests.anchors.rig import add, grow, step

pytestmark = pytest.mark.agents

CHECKER = Path(__file__).parents[2] / ".cache" / "bin" / "tlog-check"


@pytest.fixture
def accepts(store, tmp_path):
    assert CHECKER.exists(), "`make tlog-check` builds it"

    def check(kind, first, second):
        (tmp_path / "1").write_bytes(first)
        (tmp_path / "2").write_bytes(second)
        command = [CHECKER, store.ledger.log().verifier_key, kind, "1", "2"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True).stdout == b"ok\n"

    return check


def test_go_accepts_inclusion_proofs(store, accepts, cli):
    for size in (5, 8, 256, 257, 1030):
        grow(store, size - store.ledger.end())
        for seq in {0, 1, size // 2, 255 % size, size - 2, size - 1}:
            proof = evidence.prove(store, seq).encode()
            assert accepts("inclusion", proof, store.ledger.header(seq))
            assert not accepts("inclusion", proof, store.ledger.header((seq + 1) % size))
    assert accepts("inclusion", cli("prove", 700).stdout.encode(), store.ledger.header(700))


def test_go_accepts_what_a_witness_is_sent(store, witness, accepts):
    add(store, witness)
    for size in (6, 8, 9, 255, 256, 512, 513, 1030, 2048):
        old = store.ledger.log().checkpoint.encode()
        step(store, size - store.ledger.end())
        first, _, rest = (request := witness.requests[-1][1]).split(b"\n", 2)
        assert accepts("consistency", old, request)
        assert not accepts("consistency", old, b"\n".join([first, b"A" * 43 + b"=", rest]))
