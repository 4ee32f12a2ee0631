"""Machines against a real hub, over TLS and through kills."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
from msgspec.structs import replace

from provevi.api.store import Store
from provevi.export.answers import Unavailable
from provevi.home import Home
from provevi.hub.hub import Hub, default_folder
from provevi.hub.mirror import mirror
from provevi.model.sync import Choice
from provevi.sync import joining
from tests import feed, processes
from tests.hub.test_commands import certificate, is_gone, served  # noqa: F401
from tests.sync.rig import is_sound, usage
from tests.transcripts import Transcript


def test_a_private_authority_has_to_be_named(cli, store, certificate, tmp_path, monkeypatch):  # noqa: F811
    feed.files(store, tmp_path, Transcript().turn())
    with served(cli, "--certificate", certificate, "--key", certificate) as (started, _):
        monkeypatch.setenv("PROVEVI_TOKEN", cli.json("hub", "member", "add", "dev1")["token"])
        url = started["url"].replace("127.0.0.1", "localhost")
        words = "join", url, "--all-projects", "--since", "all", "--yes"
        assert "isn't trusted" in cli(*words, status=1).stderr
        assert cli.json(*words, "--certificate", certificate)["hub"]["member"] == "dev1"
        assert cli.json("sync")["bodies"] == 5


def test_killing_the_hub_loses_and_repeats_nothing(cli, tmp_path):
    names, done, port = ["dev1", "dev2", "dev3"], threading.Event(), 0

    def work(name, url):
        with Store(Home(tmp_path / name)) as store:
            joined = joining.introduce(url, tokens[name], None, None)
            joining.join(store.home, replace(joined, choice=Choice(None, 0)))
            talk = Transcript()
            while not done.is_set():
                feed.files(store, tmp_path / f"{name}-files", talk.turn())
                with suppress(Unavailable):
                    sent[name] += joining.sync(store).bodies
                    continue
                done.wait(0.1)

    with Hub(default_folder()) as hub, ThreadPoolExecutor() as pool:
        tokens = {name: hub.members.add(name, ()).token for name in names}
        workers, sent, rng = [], Counter(), random.Random(1)
        try:
            for _ in range(3):
                sent.clear()
                with served(cli, "--port", port) as (started, process):
                    port = started["url"].rpartition(":")[2]
                    workers = workers or [pool.submit(work, n, started["url"]) for n in names]
                    processes.eventually(lambda: all(sent[name] for name in names))
                    time.sleep(rng.random() / 5)
                    victims = [psutil.Process(process.pid), *psutil.Process(process.pid).children()]
                    for each in victims:
                        with suppress(psutil.NoSuchProcess):
                            each.kill()
                    processes.eventually(lambda found=victims: all(map(is_gone, found)))
        finally:
            done.set()
        for each in workers:
            each.result()
        with served(cli, "--port", port):
            for name in names:
                with (
                    Store(Home(tmp_path / name)) as store,
                    hub.store(hub.members.named(name)) as own,
                ):
                    joining.sync(store)
                    assert usage(own) == usage(store)
                    assert feed.records(own) == feed.records(store)
                    assert mirror.verify(own).ok and is_sound(store)
