"""Append to a bare ledger, and check it."""

import shutil

import pytest

from provevi.home import Home
from provevi.ledger import blocks
from provevi.ledger import verify as checking
from provevi.ledger.ledger import Ledger
from provevi.ledger.verdict import Attestation, Verdict

SOURCES = b"a" * 16, b"b" * 16


def append(ledger, *bodies, source=SOURCES[0], **options):
    with ledger.writing():
        ledger.append(source, blocks.seal(bodies), **options)


def verify(ledger, pinned=None, kept=None):
    verdict = Verdict(pinned)
    checking.verify(ledger, verdict, [Attestation("kept", kept, "yours")] if kept else [])
    return verdict.conclude()


def named(ledger, **options):
    result = verify(ledger, **options)
    assert not result.ok
    return {problem.seq for problem in result.problems}


def copied(ledger, folder, *, disguised=False):
    """A disguised copy goes on with the same log, as a rollback in place or a forger would."""
    if not ledger.home.is_local:
        pytest.skip("it copies the store's folder")
    ledger.db.wal_checkpoint(mode=3)
    copy = Ledger(Home(shutil.copytree(ledger.home.path, folder)))
    if disguised:
        copy.db.execute("UPDATE logs SET inode = ?", (copy.inode,))
    return copy
