import re
import zipfile

import httpx
import pytest

from provevi.capture import daemon
from tests.packaging.installers import CHECKOUT, ODD, Pip, UvLowest, UvTool, fire
from tests.processes import recorder

pytestmark = pytest.mark.install


def test_a_hub_on_postgresql_names_the_extra_that_it_needs(sources, tmp_path, home):
    provevi = UvTool(tmp_path).install(sources["wheel"])
    cluster = {
        "PROVEVI_HUB_DATABASE_URL": f"postgresql:///hub?host={tmp_path}",
        "PROVEVI_HUB_BUCKET": "s3://evidence",
        "PROVEVI_HUB_KEY": "0" * 64,
        "AWS_ENDPOINT_URL": "http://127.0.0.1:1",
        "AWS_ACCESS_KEY_ID": "id",
        "AWS_SECRET_ACCESS_KEY": "secret",
    }

    assert provevi.json("hub", "member", "add", "dev1")
    refusal = provevi("hub", "member", "list", status=1, **cluster).stderr
    assert "`hub` extra" in refusal
    assert "Traceback" not in refusal


def test_the_wheel_holds_the_package_and_the_launcher(sources):
    files = (path for path in (CHECKOUT / "src/provevi").rglob("*") if path.is_file())
    wanted = {str(f.relative_to(CHECKOUT / "src")) for f in files if "__pycache__" not in f.parts}
    with zipfile.ZipFile(sources["wheel"]) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}

    assert names >= wanted >= {"provevi/py.typed"}
    assert [name.partition(".data/")[2] for name in names - wanted] == [
        "data/share/provevi/capture/hook_launcher.py"
    ]


@pytest.mark.parametrize(
    ("installer", "source", "python"),
    [(Pip, "sdist", "newest"), (UvTool, "git", "own"), (UvLowest, "wheel", "own")],
)
def test_it_works_from_up_to_uninstall(
    installer, source, python, sources, pythons, tmp_path, home, settings
):
    provevi = installer(tmp_path / ODD).install(sources[source], pythons[python])

    up = provevi.json("up", "--yes")
    assert up["registered"]
    fire(settings, "by the socket")
    daemon.stop(home)
    fire(settings, "by the spool")
    recorder(home)  # The hook has started it.

    with httpx.Client(follow_redirects=True, trust_env=False) as browser:
        page = browser.get(up["url"]).raise_for_status()
        assert "Count the herons." in page.text
        assets = re.findall(r'(?:href|src)="(/[^"]+\.(?:css|js)[^"]*)"', page.text)
        assert assets
        assert all(browser.get(page.url.join(each)).raise_for_status().text for each in assets)
    shown = provevi("show", "hooked").stdout
    assert "by the socket" in shown
    assert "by the spool" in shown
    assert provevi.json("doctor")["ok"]

    provevi("uninstall", "--yes")
    assert settings.read_text() == "{}\n"
    assert not daemon.find(home)
    assert not re.search("Traceback|Warning", home.log.read_text())
