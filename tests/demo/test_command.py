import signal
import socket

import httpx
import pytest

from tests.processes import eventually
from tests.transcripts import Transcript


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return tmp_path


def listing(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_it_shows_only_the_sample_and_leaves_nothing(cli, user, home, scratch, monkeypatch, ending):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(user / "elsewhere"))
    Transcript().turn("My own words.").write(user / "elsewhere/projects/app")
    home.path.mkdir()
    home.config.write_text("Reading this would fail.")
    before = listing(user)

    with cli.start("demo") as process:
        try:
            process.stdout.readline()
            url = httpx.URL(process.stdout.readline().decode().strip())
            with httpx.Client(follow_redirects=True, trust_env=False, timeout=60) as client:
                assert client.get(url.join("/evidence")).status_code == 401
                front = client.get(url).text
                flow = client.get(url.join("/evidence/flow"))
            assert "A made-up sample." in front and "Partial refunds" in front
            assert "My own words" not in front and flow.is_success
            assert listing(scratch)
        finally:
            process.send_signal(ending)
        assert process.stderr.read() == b""

    assert process.returncode == (0 if ending == signal.SIGINT else -ending)
    eventually(lambda: not [*scratch.iterdir()])
    assert listing(user) == before


def test_a_port_that_is_taken_is_named(cli, scratch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Can't listen on port {port}" in cli("demo", "--port", port, status=1).stderr
    assert not listing(scratch)
