import os
import re
import shutil
import sys

import pytest

from provevi import locks
from provevi.capture import daemon
from provevi.home import Home
from tests.packaging.installers import CHECKOUT, DEVELOPERS, ODD, run, uv
from tests.transcripts import Transcript


@pytest.fixture(scope="session")
def pythons():
    return {"own": sys.executable, "newest": os.path.abspath(DEVELOPERS["NEWEST_PYTHON"])}


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    """The wheel is built from the sdist. The repository holds the version after it."""
    folder = tmp_path_factory.mktemp("sources")
    uv("build", "--python", sys.executable, "--out-dir", folder, CHECKOUT)
    (wheel,), (sdist,) = folder.glob("*.whl"), folder.glob("*.tar.gz")
    run("tar", "-xf", sdist, cwd=folder)
    repository = shutil.move(folder / sdist.name.removesuffix(".tar.gz"), folder / "repository")
    (repository / "PKG-INFO").unlink()
    init = repository / "src/provevi/__init__.py"
    init.write_text(re.sub('__version__ = ".*"', '__version__ = "99.0"', init.read_text()))
    git = ["git", "-C", repository, "-c", "user.name=dev1", "-c", "user.email=dev1@example.com"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Release"]):
        run(*git, *words)
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{repository.as_uri()}"}


@pytest.fixture
def home(user, monkeypatch):
    home = Home(user / ODD / f"{ODD} store")
    monkeypatch.setenv("HOME", str(home.path.parent))
    monkeypatch.setenv("PROVEVI_HOME", str(home.path))
    yield home
    if home.path.exists():
        home.stopped.touch()
        with locks.holding(home.lock("start"), 30):  # A hook may be starting one just now.
            daemon.stop(home)


@pytest.fixture
def settings(home):
    """Those of a Claude Code that has had one session."""
    folder = home.path.parent / ".claude"
    Transcript().turn("Count the herons.").write(folder / "projects/-code-app")
    (folder / "settings.json").write_text("{}\n")
    return folder / "settings.json"
