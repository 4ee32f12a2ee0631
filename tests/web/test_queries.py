import pytest

from provevi.api.store import Store
from tests.transcripts import MODEL, Transcript


@pytest.fixture(autouse=True)
def history(record):
    record(Transcript().turn("Raise the retry-count."), Transcript("s2", "/code/site").turn("設定"))


@pytest.mark.parametrize(
    ("path", "command"),
    [
        ("sessions", "sessions"),
        ("sessions?limit=1&agent=claude-code&model=", "sessions --limit 1 --agent claude-code"),
        ("sessions?project=site&limit=0", "sessions --project site"),
        ("sessions/s1", "show s1"),
        ("sessions/last?content=true", "show last --full"),
        ("usage?since=2026-09-01&until=2026-09-01", "usage --since 2026-09-01 --until 2026-09-01"),
        (f"usage?by=session&model={MODEL}", f"usage --by session --model {MODEL}"),
        ("search?q=retry-count", "search retry-count"),
        ("search?q=設定&session=s2&limit=1", "search 設定 --session s2 --limit 1"),
    ],
)
def test_answers_are_those_of_the_commands(owner, cli, path, command):
    assert owner.get(f"/api/{path}").json() == cli.json(*command.split())


@pytest.mark.parametrize(
    ("path", "status", "word"),
    [
        ("sessions?limit=-1", 400, "limit"),
        ("sessions?limit=" + "9" * 5000, 400, "limit"),
        ("sessions?since=soon", 400, "soon"),
        ("sessions?projects=app", 400, "projects"),
        ("sessions/s", 400, "s1"),
        ("sessions/s1?content=maybe", 400, "content"),
        ("sessions/other", 404, "other"),
        ("usage?by=colour", 400, "model"),
        ("search", 400, "query"),
        ("other", 404, "Not Found"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_wrong_request_is_told_what_is_wrong(owner, path, status, word):
    response = owner.get(f"/api/{path}")

    assert response.status_code == status
    assert word in response.json()["error"]


def test_a_broken_config_is_named(owner, home):
    home.config.write_text("[usage")

    for response in map(owner.get, ("/api/usage", "/")):
        assert response.status_code == 503 and "config.toml" in response.text


def test_an_unforeseen_error_is_logged_without_the_address(owner, monkeypatch, caplog):
    monkeypatch.setattr(Store, "snapshot", lambda *_: 1 / 0)
    address = "/api/search?q=private"

    response = owner.get(address)

    assert response.status_code == 503 and "provevi doctor" in response.json()["error"]
    assert "ZeroDivisionError" in caplog.text and "private" not in caplog.text
