import json
import ssl
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import httpx
import psutil
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.hub.rig import bearing, eventually, turn


@contextmanager
def served(cli, *words):
    with cli.start("hub", "serve", "--port", 0, "--workers", 1, "--json", *words) as process:
        try:
            yield json.loads(process.stdout.readline()), process
        finally:
            process.terminate()
            assert b"Traceback" not in process.communicate(timeout=30)[1]


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_hub_starts_with_no_setup_and_keeps_what_it_acknowledged(cli, home):
    logs = turn("Mend the parser.")
    with served(cli) as (first, process), httpx.Client(trust_env=False, timeout=30) as http:
        dev1 = bearing(cli.json("hub", "member", "add", "dev1")["token"])
        listed = http.get(f"{first['url']}/api/admin/members", headers=bearing(first["token"]))
        assert [each["name"] for each in listed.json()["members"]] == ["dev1", first["admin"]]
        assert "already serving" in cli("hub", "serve", "--port", 0, status=1).stderr
        assert http.post(f"{first['url']}/v1/logs", headers=dev1, json=logs).status_code == 200
        workers = psutil.Process(process.pid).children()

        process.kill()

        assert workers and eventually(lambda: all(map(is_gone, workers)))
    with served(cli) as (second, _), httpx.Client(trust_env=False, headers=dev1) as http:
        assert second["token"] is None
        assert http.get(f"{second['url']}/members/dev1/api/sessions").json()["total"] == 1
        assert "Stop it" in cli("hub", "restore", "any.zip", status=1).stderr
    assert cli.json("hub", "verify")["ok"]
    assert not home.ledger.exists()


@pytest.fixture
def certificate(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    made = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    path = tmp_path / "both.pem"
    path.write_bytes(
        made.public_bytes(pem) + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    )
    return path


def test_with_a_certificate_it_speaks_only_tls(cli, certificate):
    trust = ssl.create_default_context(cafile=certificate)
    with (
        served(cli, "--certificate", certificate, "--key", certificate) as (hub, _),
        httpx.Client(trust_env=False, verify=trust, timeout=30) as http,
    ):
        url = hub["url"].replace("127.0.0.1", "localhost")
        http.post(f"{url}/sign-in", data={"token": hub["token"]}, headers={"Origin": url})

        assert http.get(f"{url}/api/me").json()["member"]["permissions"] == ["admin"]
        with pytest.raises(httpx.TransportError):
            http.get(url.replace("https", "http") + "/healthz")


def test_plain_http_beyond_loopback_is_refused_before_anything_is_made(cli, home):
    assert "needs TLS" in cli("hub", "serve", "--host", "0.0.0.0", status=2).stderr
    assert "no hub" in cli("hub", "member", "list", status=1).stderr
    assert not home.path.exists()


def test_the_operators_commands(cli, team, tmp_path):
    team.work("dev1", "The password is hunter-plum-42.")
    (file := tmp_path / "secret").write_text("hunter-plum-42\n")

    assert cli.json("hub", "erase", "dev1", "--matching-file", file, "--reason", "A leak", "-y")[
        "erased"
    ]
    assert "hunter" not in team.get("dev1", "/members/dev1/sessions/s1").text
    assert cli.json("hub", "retention", 36_500, "--yes")["days"] == 36_500
    assert cli.json("hub", "backup", tmp_path / "hub.zip")["members"] == 4
    assert (
        "activity.read"
        in cli("hub", "member", "permit", "dev2", "--permission", "activity.read").stdout
    )
    assert team.get("dev2", "/members/dev1/usage").status_code == 200
    assert "dev2 read usage" in cli("hub", "member", "accesses", "dev1").stdout
    cli("hub", "member", "revoke", "dev2", "--yes")
    assert team.get("dev2", "/api/me").status_code == 401


def test_settings_may_come_from_a_pipe_and_wrong_ones_change_nothing(cli):
    rules = '[privacy]\npatterns = ["plum-[0-9]+"]\n'
    assert cli.json("hub", "config", "/dev/stdin", stdin=rules.encode())["config"] == rules
    refused = cli("hub", "config", "/dev/stdin", stdin=b"[privacy", status=1)
    assert "/dev/stdin can't be read" in refused.stderr
    refused = cli("hub", "config", "/dev/stdin", stdin=b"[retention]\ndays = 3", status=2)
    assert "`retention.days` in /dev/stdin would have no effect" in refused.stderr
    assert cli.json("hub", "config")["config"] == rules
