import shutil
from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from provevi.api import anchoring, bundling, evidence
from provevi.api.erasing import secret
from provevi.api.store import Store
from provevi.home import Home
from tests import feed
from tests.anchors import rig
from tests.transcripts import Transcript, hook


@pytest.fixture(scope="session")
def sent(tmp_path_factory):
    """The bundle of a session with a subagent, erasures and anchors, which spans two logs."""
    folder = tmp_path_factory.mktemp("sent")
    own = Transcript(start=datetime.now(UTC)).turn("It is Swordfish7Tango.").turn("Go on.")
    other = Transcript("neighbour", "/code/zanzibar").turn("Zanzibar is Swordfish7Tango.")
    (folder / "secret").write_text("Swordfish7Tango")
    with Store(Home(folder / "first")) as store:
        feed.files(store, folder, other, own, Transcript(agent_id="a1").turn("Help."))
        secret.in_file(store, folder / "secret", "it leaked in Zanzibar").carry_out()
        (folder / "early").write_text(evidence.checkpoint(store))
    (folder / "tsa").mkdir()
    with (
        Store(Home(shutil.copytree(store.home.path, folder / "store"))) as store,
        closing(rig.Witness()) as witness,
        closing(rig.Authority(folder / "tsa")) as authority,
    ):
        for number in range(6):
            feed.hook(store, hook("Notification", message=f"Note {number}."), feed.now_ms())
            feed.hook(store, hook("Notification", "neighbour", message="Zanzibar"), feed.now_ms())
            if number == 2:
                rig.add(store, authority, name="tsa")
                anchoring.now(store)
                anchoring.remove(store.home, "tsa")
        feed.files(store, folder, own.turn("And again."))
        for anchor in (witness, folder / "synced"):
            rig.add(store, anchor)
        rig.step(store, 300)
        rig.grow(store, 300)
        (folder / "kept").write_text(evidence.checkpoint(store))
        report = bundling.save(store, "s1", folder / "sent.zip")
    return SimpleNamespace(
        path=folder / "sent.zip",
        report=report,
        home=store.home,
        seed=store.home.signing_key.read_bytes(),
        key=report.key,
        kept=folder / "kept",
        early=folder / "early",
        synced=folder / "synced",
        witness=witness.key,
        root=authority.root,
    )


@pytest.fixture
def path(tmp_path):
    return tmp_path / "bundle.zip"
