import random
import shutil
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from provevi.api import evidence
from provevi.api.erasing import secret, sessions
from provevi.api.store import Store
from provevi.api.telemetry import catalog
from provevi.home import Home
from provevi.ledger import packing
from tests import feed
from tests.codex_scene import improvised
from tests.transcripts import Transcript, hook


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    """A store with a full life: two agents, a fork, erasures, a restore, and a live index."""
    folder = tmp_path_factory.mktemp("original")
    old = Transcript("old", start=datetime.now(UTC) - timedelta(days=900)).turn()
    leaky = Transcript(start=datetime.now(UTC)).turn("It is Swordfish7Tango.").turn()
    (folder / "secret").write_text("Swordfish7Tango")
    with Store(Home(folder / "first")) as store:
        feed.files(store, folder, old, leaky, leaky.fork("fork").turn())
        sessions.Pruning(store, "800d").carry_out()
        secret.in_file(store, folder / "secret", "it leaked").carry_out()
    early = shutil.copytree(store.home.path, folder / "early")
    with Store(Home(shutil.copytree(early, folder / "store"))) as store:
        scene = improvised(random.Random(3))
        for route in ("hook", "otlp", "file", "body"):
            for step in scene.steps(store, folder, route):
                step()
                store.refresh()
        feed.hook(store, hook("Notification", message="Done."), feed.now_ms())
        packing.pack(store.ledger)
        store.refresh()
        catalog.catch_up(store)
        (folder / "kept").write_text(evidence.checkpoint(store))
        key = evidence.verifier_key(store)
    return SimpleNamespace(path=store.home.path, early=early, kept=folder / "kept", key=key)


@pytest.fixture
def store(original, home):
    """The same store, as if it had never moved."""
    shutil.copytree(original.path, home.path)
    with Store(home) as opened:
        opened.ledger.db.execute("UPDATE logs SET inode = ?", (opened.ledger.inode,))
        yield opened
