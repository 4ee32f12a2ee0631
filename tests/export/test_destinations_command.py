"""`provevi destination`, and what it leaves in the store."""

import json
import os
import pty
import select
import termios
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provevi.api import destinations as api
from provevi.api.destinations import Addition
from provevi.errors import ProveviError
from provevi.export import credentials
from provevi.export.destinations import Options, configured, faults
from provevi.export.endpoints import basic
from provevi.home import Home
from provevi.install import own_config
from tests.sink import Reply, Sink
from tests.transcripts import Transcript, encode

KEY = "Zq8vN2xKp4Lw7RtY"
BASE = "https://otel.invalid"
SETTINGS = """# Mine.
[destinations.old]  # Its own.
url = "https://old.invalid"

[destinations.old.headers]
x-tenant = "a"

# About the port.
[recorder]
port = 21000  # Fixed.
"""


def add(home, target, options=None, **addition):
    return api.add(home, Addition(target=target, **addition), options or Options(), check=False)


def holders(home, secret):
    files = (path for path in home.path.rglob("*") if path.is_file())
    return [path.name for path in files if secret.encode() in path.read_bytes()]


def test_add_list_and_remove(cli, home, sink, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    monkeypatch.setenv("OTEL_RESOURCE_ATTRIBUTES", "team=shop")
    flags = "--name own --content mask --logs --protocol json --header-from X-Key=MY_KEY"
    said = cli("destination", "add", sink.url, *flags.split()).stdout
    for fact in ("Added own", f"{sink.url}/v1/logs", "mask", "team=shop", "took an empty request"):
        assert fact in said
    checks = [(each.path, each.records, each.headers["x-key"]) for each in sink.requests]
    assert checks == [("/v1/traces", [], KEY), ("/v1/logs", [], KEY)]
    assert holders(home, KEY) == ["credentials.json"]
    assert credentials.path(home).stat().st_mode & 0o777 == 0o600

    cli("destination", "add", "jaeger", "--url", f"{sink.url}/jaeger")
    monkeypatch.delenv("OTEL_RESOURCE_ATTRIBUTES")
    own, jaeger = cli.json("destination", "list")["destinations"]
    assert (own["content"], own["resource"], jaeger["content"]) == (
        "mask",
        {"team": "shop"},
        "omit",
    )
    assert [(each["signal"], each["sent"]) for each in own["progress"]] == [
        ("spans", 0),
        ("logs", 0),
    ]
    assert jaeger["endpoints"]["spans"]["url"] == f"{sink.url}/jaeger/v1/traces"

    cli("destination", "remove", "own")
    assert holders(home, KEY) == []
    assert "The names are: jaeger." in cli("destination", "remove", "own", status=2).stderr
    assert "0 sent" in cli("destination", "list").stdout


def test_the_recorder_delivers_what_waited_once_the_key_is_mended(cli, home, sink, user):
    def add_with(key, *flags):
        variables = {"WANDB_API_KEY": key, "WEAVE_PROJECT": "team/shop", "WANDB_BASE_URL": sink.url}
        return cli.json("destination", "add", "weave", *flags, env=os.environ | variables)

    right = basic("api", KEY)
    sink.rule = lambda request: 200 if request.headers["authorization"] == right else 401
    (user / "a.jsonl").write_bytes(encode(Transcript("abc123").turn("Find app.py").lines))
    cli("import", "a.jsonl")
    assert "Check the credentials" in add_with("wrong-key", "--history")["warnings"][0]
    sink.wait_for(lambda: any(request.records for request in sink.requests))
    assert add_with(KEY, "--replace")["reached"]
    sink.wait_for(lambda: len(sink.spans) == 4)
    assert {span["resource"]["wandb.project"] for span in sink.spans} == {"shop"}
    assert (holders(home, KEY), holders(home, right)) == ([], ["credentials.json"])


def test_a_backend_that_is_down_is_added_with_a_warning(cli, home, sink):
    sink.down()
    added = cli.json("destination", "add", "phoenix", "--url", sink.url)
    assert (added["reached"], "nothing listens" in added["warnings"][0]) == (False, True)
    assert [each.name for each in configured(home)] == ["phoenix"]


def test_no_command_shows_a_credential(cli, home, sink):
    sink.rule = lambda request: Reply(401, body={"message": str([request.path, request.headers])})
    url = f"http://dev1:{KEY}@127.0.0.1:{sink.port}/{KEY}{KEY}?key={KEY}"
    added = cli("destination", "add", url, "--header", f"X-Key: {KEY}", "--json")
    runs = [added.stdout + added.stderr]
    assert holders(home, KEY) == ["credentials.json"]
    assert sink.requests[0].path == f"/{KEY}{KEY}/v1/traces?key={KEY}"
    assert configured(home)[0].endpoints["spans"].url.endswith(sink.requests[0].path)
    with home.config.open("a") as file:
        file.write(
            f"""
            [destinations."by.hand"]
            url = "{url}"
            project = "other"
            proxy = "http://dev1:{KEY}@proxy.invalid"
            headers = {{ x-anything = "{KEY}" }}
            logs = {{ url = "{url}", headers = {{ x-anything = "{KEY}" }} }}
            [destinations.wrong]
            url = "dev1:{KEY}@host"
            headers = {{ "x-key:{KEY}" = "" }}
            resource = {{ db.password = "{KEY}" }}
            """
        )
    for words in (["config"], ["doctor"], ["destination", "list"]):
        for flags in ([], ["--json"]):
            process = cli.start(*words, *flags)
            runs.append(b"".join(process.communicate()).decode())
    assert "by.hand" in runs[1]
    assert [run for run in runs if KEY[:8] in run or "Traceback" in run] == []


def test_a_missing_key_is_asked_for_without_an_echo(cli, home, sink):
    ours, theirs = pty.openpty()
    words = "destination", "add", "honeycomb", "--url", sink.url
    assert "Set HONEYCOMB_API_KEY" in cli(*words, status=2).stderr
    process = cli.start(*words, stdin=theirs, stderr=theirs, start_new_session=True)
    seen = b""
    while b"HONEYCOMB_API_KEY" not in seen or is_echoing(theirs):
        assert process.poll() is None
        seen += os.read(ours, 999) if select.select([ours], [], [], 0.01)[0] else b""
    os.write(ours, f"{KEY}\n".encode())
    out, _ = process.communicate(timeout=60)
    seen += os.read(ours, 9999)
    os.close(ours), os.close(theirs)
    assert sink.requests[0].headers["x-honeycomb-team"] == KEY
    assert KEY.encode() not in seen + out


def is_echoing(terminal):
    return termios.tcgetattr(terminal)[3] & termios.ECHO


def test_what_the_recorder_needs_outlives_the_shell(home, monkeypatch, user):
    with monkeypatch.context() as shell:
        for name, value in {
            "OTEL_EXPORTER_OTLP_ENDPOINT": BASE,
            "OTEL_EXPORTER_OTLP_HEADERS": f"x-key={KEY}",
            "OTEL_EXPORTER_OTLP_LOGS_HEADERS": f"x-key=logs{KEY}",
            "OTEL_SERVICE_NAME": "agents",
            "HTTPS_PROXY": f"http://dev1:{KEY}@proxy.invalid:3128",
            "SSL_CERT_FILE": str(user / "ca.pem"),
        }.items():
            shell.setenv(name, value)
        add(home, None, Options(logs=True))
    (found,) = configured(home)
    spans, logs = found.endpoints.values()
    assert (found.name, found.resource) == ("otel.invalid", {"service.name": "agents"})
    assert (spans.headers, logs.headers) == ({"x-key": KEY}, {"x-key": f"logs{KEY}"})
    assert spans.proxy == logs.proxy == f"http://dev1:{KEY}@proxy.invalid:3128"
    assert spans.certificate == logs.certificate == str(user / "ca.pem")
    assert holders(home, KEY) == ["credentials.json"]


def test_logs_can_have_an_address_of_their_own(home):
    add(home, "jaeger", Options(headers={"x-key": KEY}), logs_url=f"{BASE}/otlp")
    add(home, f"{BASE}/in", exact_url=True)
    jaeger, exact = configured(home)
    logs = jaeger.endpoints["logs"]
    assert (logs.url, logs.headers) == (f"{BASE}/otlp/v1/logs", {})
    assert exact.endpoints["spans"].url == f"{BASE}/in"


def test_credentials_stay_with_the_address_that_they_were_given_for(home):
    add(home, BASE, Options(headers={"x-key": KEY}), name="own")
    add(home, "jaeger")
    text = home.config.read_text()
    home.config.write_text(text.replace("otel.invalid", "other.invalid"))
    assert "another address" in faults(home)["own"]
    home.config.write_text(text)
    credentials.path(home).write_text(f'{{"own": {KEY}')
    assert "is damaged" in faults(home)["own"]
    assert [each.name for each in configured(home)] == ["jaeger"]
    api.remove(home, "own")
    assert faults(home) == {}


def test_a_new_key_needs_replace_and_keeps_the_progress(home):
    old, new = Options(headers={"x-key": "old"}), Options(headers={"x-key": KEY})
    add(home, BASE, old)
    (before,), text = configured(home), home.config.read_text()
    assert not add(home, BASE, old).is_new
    for name, cause in ((None, "--replace"), ("twin", "already sends")):
        with pytest.raises(ProveviError, match=cause):
            add(home, BASE, new, name=name)
    assert (configured(home), home.config.read_text()) == ([before], text)
    assert not add(home, BASE, new, replace=True).is_new
    (after,) = configured(home)
    assert (after.id, after.endpoints["spans"].headers) == (before.id, {"x-key": KEY})


def test_the_file_keeps_its_comments_line_ends_and_link(home, user):
    home.create()
    original = b"\xef\xbb\xbf" + SETTINGS.replace("\n", "\r\n").encode()
    (user / "dotfile").write_bytes(original)
    home.config.symlink_to(user / "dotfile")
    add(home, BASE, name="new")
    assert (user / "dotfile").read_bytes().startswith(original + b"\r\n[destinations.new]\r\n")
    api.remove(home, "new")
    assert (user / "dotfile").read_bytes() == original
    api.remove(home, "old")
    assert home.config.is_symlink()
    lines = list(filter(None, home.config.read_text("utf-8-sig").splitlines()))
    assert lines == ["# Mine.", "# About the port.", "[recorder]", "port = 21000  # Fixed."]


def test_a_file_that_can_t_be_changed_is_left_alone(home):
    home.create()
    for text, mode in (("[export", 0o600), (SETTINGS, 0o400)):
        home.config.write_text(text)
        home.config.chmod(mode)
        with pytest.raises(ProveviError, match=r"config\.toml"):
            add(home, BASE, Options(headers={"x-key": KEY}))
        assert (home.config.read_text(), holders(home, KEY)) == (text, [])


LAYOUTS = [
    "",
    SETTINGS,
    "[destinations] # Mine.\nold = { url = 'a' }\nnew.url = 'b'\n",
    "destinations = { old = { url = 'a' } } # Mine.",
    "destinations.old.url = 'a'\n# Mine.\n[usage]\n",
    "[destinations.old]\nurl = 'a'\n# Mine.\n[usage]\n[destinations.old.resource]\na.b = 1\n",
    "[destinations]\nold = 1\n# Mine.",
]
TABLES = st.none() | st.fixed_dictionaries(
    {"url": st.text(max_size=5)},
    optional={"headers": st.dictionaries(st.text(max_size=3), st.just("x"), min_size=1)},
)


@pytest.mark.parametrize("text", LAYOUTS)
@given(changes=st.lists(st.tuples(st.sampled_from(["old", "new", "a.b"]), TABLES), max_size=4))
def test_any_edits_leave_the_rest_of_any_layout(tmp_path_factory, text, changes):
    home = Home(tmp_path_factory.mktemp("store"))
    home.config.write_text(text)
    wanted, is_commented = {"destinations": {}} | tomllib.loads(text), "# Mine." in text
    for name, table in changes:
        if table or name in wanted["destinations"]:
            own_config.set_table(home, "destinations", name, table or {})
            text = home.config.read_bytes().decode()
            wanted["destinations"][name] = table
            wanted["destinations"] = {k: v for k, v in wanted["destinations"].items() if v}
            assert {"destinations": {}} | tomllib.loads(text) == wanted
    assert ("# Mine." in text) is is_commented


def test_several_can_be_added_at_once(cli, home):
    with Sink() as sink:
        urls = [f"{sink.url}/{number}" for number in range(3)]
        words = "destination", "add", "--json", "--header", "x-key=1", "--name"
        started = [cli.start(*words, f"n{url[-1]}", url) for url in urls]
        assert [json.loads(each.communicate()[0])["reached"] for each in started] == [True] * 3
    assert sorted(each.name for each in configured(home)) == ["n0", "n1", "n2"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "one of: phoenix, langfuse, jaeger, honeycomb, weave"),
        ("localhost:4318", "Give an address"),
        ("jaeger --name a/b", "letters, digits"),
        (f"jaeger --header {KEY}", "NAME=VALUE"),
        (f"jaeger --header-from x-key={KEY}", "isn't set"),
        (f"jaeger --resource api_key={KEY}", "looks like a secret"),
        (f"http://a.invalid --header x-key={KEY}", "unencrypted"),
    ],
)
def test_a_wrong_call_changes_nothing(cli, home, words, cause):
    said = cli("destination", "add", "--no-check", *words.split(), status=2).stderr
    assert cause in said
    assert KEY not in said
    assert not home.config.exists()
