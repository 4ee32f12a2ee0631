"""The commands, the recorder's schedule and `run`, each in a process of its own."""

import subprocess
import sys
from base64 import b64encode

import pytest

from provevi.anchors import settings
from provevi.api import anchoring, recording
from provevi.api.backup import backup
from provevi.errors import WrongCall
from provevi.export import credentials, urls
from tests.anchors import rig
from tests.anchors.rig import add, grow, step
from tests.processes import eventually


def anchor_checks(cli):
    checks = cli.json("doctor", status=None)["checks"]
    return [check for check in checks if check["name"].startswith("anchor")]


def test_add_list_and_remove_leave_the_rest_of_the_settings(cli, store, witness, authority, folder):
    store.home.config.write_text(mine := '# Mine.\n[usage]\ntimezone = "UTC"  # Here.\n')
    witness.enrol(store)

    told = cli("anchor", "add", "witness", witness.url, "--key", witness.key).stdout
    assert "learns" in told and store.ledger.log().verifier_key in told
    cli("anchor", "add", "timestamp", authority.url, "--root", authority.root, "--name", "t.s")
    cli("anchor", "add", "folder", folder.name)
    assert "--replace" in cli("anchor", "add", "folder", folder, status=2).stderr
    cli("anchor", "add", "folder", folder, "--replace", "--every", 60)
    assert "already" in cli("anchor", "add", "folder", folder, "--name", "twin", status=2).stderr
    cli("anchor", "add", "folder", store.home.path / "inside", "--name", "inside", status=2)
    grow(store, 2)

    listed = cli.json("anchor", "list")["anchors"]
    assert {view["name"]: (view["anchored"], view["exposed"]) for view in listed} == dict.fromkeys(
        ("witness", "t.s", "folder"), (5, 2)
    )
    assert all("2 newer still exposed" in check["message"] for check in anchor_checks(cli))
    assert [view["exposed"] for view in cli.json("anchor", "now", "t.s")["anchors"]] == [0]
    for view in listed:
        cli("anchor", "remove", view["name"])
    cli("anchor", "remove", "witness", status=1)
    assert store.home.config.read_text() == mine and cli.json("verify")["ok"]


def test_doctor_says_what_an_unanchored_store_does_not_prove(cli, store):
    (check,) = anchor_checks(cli)

    assert check["level"] == "ok" and "could rewrite or shorten it" in check["message"]
    cli("anchor", "now", status=2)


def test_a_wrong_anchor_stops_no_other(cli, store, folder):
    add(store, folder)
    with store.home.config.open("a") as config:
        config.write('[anchors.a]\nkind = "folder"\npath = "near"\n[anchors.b]\nkind = "chain"\n')
        config.write('[anchors.c]\nkind = "witness"\nurl = "http://127.0.0.1:1"\nkey = "no"\n')
    grow(store)

    good, *wrong = cli.json("anchor", "now", status=1)["anchors"]
    assert good["exposed"] == 0 and all(view["fault"] or view["error"] for view in wrong)
    assert cli.json("verify")["ok"]


def test_a_password_in_an_address_is_never_shown(cli, store, authority):
    authority.override = lambda *_: (401, b"no user dev1 with hunter2hunter2")
    url = authority.url.replace("//", "//dev1:hunter2hunter2@")
    commands = [("anchor", "add", "timestamp", url, "--root", authority.root), ("anchor", "list")]
    for words in [*commands, ("config",), ("doctor",), ("verify",)]:
        assert "hunter2" not in cli(*words, "--json", status=None).stdout


@pytest.mark.parametrize("kind", ["witness", "authority"])
def test_a_password_is_sent_but_is_in_no_setting_and_no_backup(store, tmp_path, request, kind):
    home, server = store.home, request.getfixturevalue(kind)
    server.url = server.url.replace("//", "//dev1:hunter2@")
    add(store, server, name="far")
    assert [view.exposed for view in step(store).anchors] == [0] and rig.verify(store).ok
    assert server.authorizations == {f"Basic {b64encode(b'dev1:hunter2').decode()}"}
    backup.make(home, file := tmp_path / "saved.zip")
    assert b"hunter2" not in home.config.read_bytes() + file.read_bytes()

    add(store, server, name="far")
    server.url = server.url.replace("hunter2", "hunter3")
    with pytest.raises(WrongCall, match="--replace"):
        add(store, server, name="far")

    kept = credentials.path(home).rename(tmp_path / "kept")
    assert "anchor add --replace" in step(store).anchors[0].error
    assert rig.verify(store).anchors  # What it has given still counts.
    kept.rename(credentials.path(home))
    anchoring.remove(home, "far")
    assert not credentials.path(home).exists()


def test_a_proxys_password_is_kept_apart_too(store, witness, monkeypatch):
    monkeypatch.setenv("http_proxy", witness.url.replace("//", "//dev1:hunter2@"))
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setattr(urls, "is_loopback", lambda url: False)
    add(store, witness)
    (anchor,) = settings.configured(store.home)
    assert "hunter2" in settings.with_credentials(store.home, anchor.name, anchor.table).proxy
    assert "hunter2" not in store.home.config.read_text()


def test_the_recorder_anchors_on_schedule_and_only_what_is_new(store, witness, folder):
    recording.start(store.home)
    add(store, witness, every=1)
    add(store, folder)
    grow(store, 3)

    eventually(lambda: anchoring.survey(store).anchors[0].exposed == 0)
    assert anchoring.survey(store).anchors[1].exposed >= 3
    assert len({body for _, body in witness.requests}) == len(witness.requests)


def test_a_restore_of_an_older_backup_is_loud_until_accepted(cli, store, folder, tmp_path):
    add(store, folder, every=1)
    cli("backup", tmp_path / "backup")
    step(store, 4)
    store.close()
    cli("restore", tmp_path / "backup", "--yes")
    recording.start(store.home)

    eventually(lambda: "ALARM" in store.home.log.read_text())
    assert "rolled back" in cli("status").stdout and cli.json("status")["alarms"]
    assert cli.json("verify", status=1)["verdict"] == "altered"
    cli("doctor", "--dismiss", status=1)
    assert "anchor accept" in anchor_checks(cli)[0]["fix"]
    assert "--yes" in cli("anchor", "accept", "--reason", "disk", status=1).stderr
    cli("anchor", "accept", "--reason", "disk", "--yes")
    assert "accepted" in cli("verify").stdout and not cli.json("status")["alarms"]
    cli("anchor", "accept", "--reason", "disk", "--yes", status=1)


def test_run_anchors_at_its_end_and_keeps_its_status(cli, store, witness, folder):
    add(store, witness)
    add(store, folder)
    witness.close()
    grow(store)

    told = cli("run", "--", "sh", "-c", "exit 3", status=3).stderr
    assert "witness lacks this run" in told and "folder lacks" not in told
    assert anchoring.survey(store).anchors[1].exposed == 0


@pytest.mark.parametrize("anchored", [True, False])
def test_the_schedule_and_status_load_no_cryptography_or_http(store, folder, anchored):
    if anchored:
        rig.add(store, folder)
    program = (
        "import sys, provevi.cli.recording, provevi.recorder.serve as serve\n"
        "serve.Schedule(serve.Home.find()).look()\n"
        "print(*{'cryptography', 'httpx', 'rfc3161_client', 'tomlkit'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).split() == []
