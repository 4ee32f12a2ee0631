"""Nothing is run after an upgrade but what an agent runs: its hooks, as they were registered."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from provevi.capture import daemon
from tests.packaging.installers import ODD, Pip, UvTool, fire
from tests.processes import recorder

pytestmark = pytest.mark.install


def recorded(provevi):
    provevi("reindex")
    return re.findall(r'"(hook \d+)"', provevi("show", "hooked", "--json").stdout)


def while_hooks_fire(settings, upgrade):
    fired = []
    with ThreadPoolExecutor() as pool:
        upgrading, after = pool.submit(upgrade), 0
        while after < 3:
            after += upgrading.done()
            fired.append(f"hook {len(fired)}")
            fire(settings, fired[-1])
    upgrading.result()
    return fired


def test_a_new_version_takes_over_and_no_event_is_lost(sources, tmp_path, home, settings):
    provevi = Pip(tmp_path / ODD).install(sources["wheel"])
    provevi("up", "--yes")
    old = recorder(home)

    fired = while_hooks_fire(settings, lambda: provevi.install(sources["git"]))

    assert recorder(home, other_than=old).version == "99.0"
    assert set(recorded(provevi)) == set(fired)
    assert provevi.json("doctor")["ok"]


def test_hooks_outlast_a_move_to_another_python(sources, pythons, tmp_path, home, settings):
    provevi = UvTool(tmp_path / ODD).install(sources["wheel"])
    old = provevi.json("up", "--yes")["pid"]
    registered = settings.read_text()
    shutil.rmtree(provevi.folder / "tools/provevi")  # So it is while pipx or uv reinstalls.

    fired = while_hooks_fire(settings, lambda: provevi.install(sources["wheel"], pythons["newest"]))

    assert provevi.json("up", "--yes")["pid"] != old
    assert settings.read_text() == registered
    daemon.stop(home)
    fire(settings, last := f"hook {len(fired)}")
    assert set(recorded(provevi)) == {*fired, last}


def test_a_hook_is_silent_once_provevi_and_its_recorder_are_gone(sources, tmp_path, home, settings):
    provevi = UvTool(tmp_path / ODD).install(sources["wheel"])
    provevi("up", "--yes")
    daemon.stop(home)
    shutil.rmtree(provevi.folder)

    fire(settings, "a secret")

    assert not list(home.spool.iterdir())
    assert not daemon.find(home)
