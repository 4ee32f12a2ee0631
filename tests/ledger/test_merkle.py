import base64
import json
import os
from pathlib import Path

import pytest

from provevi.ledger import merkle
from provevi.ledger.note import Verifier

# The eight entries that Certificate Transparency's implementations test with, and their root.
KNOWN = ["", "00", "10", "2021", "3031", "40414243", "5051525354555657"]
KNOWN += ["606162636465666768696a6b6c6d6e6f"]
KNOWN_ROOT = "5dc9da79a70659a9ad559cb701ded9a2ab9d823aad2f4960cfe370eff4604328"

LEAVES = [merkle.leaf_hash(bytes([n])) for n in range(34)]
VECTORS = os.environ.get("MERKLE_VECTORS")
needs_vectors = pytest.mark.skipif(not VECTORS, reason="MERKLE_VECTORS names no folder")


def roots(leaves):
    return lambda start, stop: merkle.root_of(leaves[start:stop])


def spoiled(proof):
    yield [*proof, LEAVES[0]]
    for at in range(len(proof)):
        yield [*proof[:at], bytes(32), *proof[at + 1 :]]
        yield [*proof[:at], *proof[at + 1 :]]


def test_roots_are_those_of_rfc_6962():
    leaves = [merkle.leaf_hash(bytes.fromhex(entry)) for entry in KNOWN]
    assert merkle.root_of(leaves).hex() == KNOWN_ROOT
    assert merkle.root_of([]).hex().startswith("e3b0c44298fc1c14")


@pytest.mark.parametrize("size", range(1, len(LEAVES)))
def test_every_proof_holds_and_no_spoiled_one_does(size):
    leaves = LEAVES[:size]
    root = merkle.root_of(leaves)
    for at, leaf in enumerate(leaves):
        proof = merkle.prove_inclusion(at, len(leaves), roots(leaves))
        assert merkle.check_inclusion(leaf, at, size, proof, root)
        assert not any(merkle.check_inclusion(leaf, at, size, bad, root) for bad in spoiled(proof))

        old_size, old = at + 1, merkle.root_of(leaves[: at + 1])
        proof = merkle.prove_consistency(old_size, len(leaves), roots(leaves))
        assert merkle.check_consistency(old_size, size, proof, old, root)
        for bad in spoiled(proof):
            assert not merkle.check_consistency(old_size, size, bad, old, root)


@needs_vectors
def test_the_proof_vectors_of_transparency_dev():
    cases, decode = json.loads(Path(VECTORS, "merkle-proofs.json").read_text()), base64.b64decode
    wrong = []
    for case in cases["inclusion"] + cases["consistency"]:
        proof = [decode(item) for item in case["proof"] or ()]
        if "leafHash" in case:
            leaf, root = decode(case["leafHash"]), decode(case["root"])
            holds = merkle.check_inclusion(leaf, case["leafIdx"], case["treeSize"], proof, root)
        else:
            roots = decode(case["root1"]), decode(case["root2"])
            holds = merkle.check_consistency(case["size1"], case["size2"], proof, *roots)
        if holds == case["wantErr"]:
            wrong.append(case["name"])
    # That case passes roots of 12 bytes, which provevi refuses.
    assert wrong == ["additional/sizes-are-equal-one-and-proof-is-empty"]


@needs_vectors
def test_the_checkpoints_of_a_tessera_log():
    log = Path(VECTORS, "tessera-log")
    verifier = Verifier.from_text((log / "vkey").read_text())
    tile, leaves = (log / "tile/entries/000.p/15").read_bytes(), []
    while tile:
        end = 2 + int.from_bytes(tile[:2])
        leaves.append(merkle.leaf_hash(tile[2:end]))
        tile = tile[end:]
    for size in range(16):
        checkpoint = verifier.open((log / f"checkpoint.{size}").read_text())
        assert (checkpoint.size, checkpoint.root) == (size, merkle.root_of(leaves[:size]))
