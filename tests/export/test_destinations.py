"""What the file, the presets, the standard variables and the flags add up to."""

import base64
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provevi import config
from provevi.errors import ProveviError, WrongCall
from provevi.export import destinations, resources, urls
from provevi.export.client import Client
from provevi.export.destinations import Options, configured, faults, from_environment, resolve

KEY = "Zq8vN2xKp4Lw7RtY"
OTLP = "OTEL_EXPORTER_OTLP_"
BASE = "https://otel.invalid"
NONE = Options()


@pytest.fixture
def env(monkeypatch):
    def put(prefix="", **values):
        for name, value in values.items():
            monkeypatch.setenv(prefix + name, value)

    return put


@pytest.fixture
def write(home):
    home.create()
    return home.config.write_text


def basic(text):
    return "Basic " + base64.b64encode(text.encode()).decode()


def addresses(destination):
    return [endpoint.url for endpoint in destination.endpoints.values()]


def test_nothing_is_sent_by_default(home, env):
    env(OTLP, HEADERS="a=b")
    assert (configured(home), faults(home), from_environment(home, NONE)) == ([], {}, None)
    found = resolve(home, BASE, NONE)
    assert (found.content, list(found.endpoints), found.resource) == ("omit", ["spans"], {})
    assert (found.endpoints["spans"].protocol, found.endpoints["spans"].gzip) == ("protobuf", True)


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/traces", "/v1/traces/", "/v1/logs"])
@pytest.mark.parametrize("lead", ["", "/otlp"])
def test_an_address_may_be_a_base_or_full(home, lead, path):
    found = resolve(home, f"{BASE}{lead}{path}?k=v", Options(logs=True))
    assert addresses(found) == [f"{BASE}{lead}/v1/traces?k=v", f"{BASE}{lead}/v1/logs?k=v"]


@pytest.mark.parametrize(
    "url",
    [
        f"grpc://{KEY}@host",
        f"http://dev1:{KEY}/x@host",
        f"http://dev1:1234/{KEY}@host",
        f"http://dev1:{KEY}#@host",
        f"http://host:{KEY}",
        f"http://[{KEY}",
        f"http://?key={KEY}",
        f"http://host/\n{KEY}",
        f"dev1:{KEY}@host:4318",
        "localhost:4318",
    ],
)
def test_a_bad_address_is_refused_without_repeating_it(home, url):
    with pytest.raises(WrongCall) as caught:
        resolve(home, url, NONE)
    assert KEY not in str(caught.value) + urls.shown(url)


@given(st.text(":/@?#[]%.=&h1é\\ \ud800", max_size=20))
def test_any_address_gives_a_destination_or_a_clear_error(home, rest):
    try:
        found = resolve(home, f"https://{rest}", NONE)
    except WrongCall:
        return
    assert destinations.NAME.fullmatch(found.name)
    assert not {"@", "?"} & set(found.endpoints["spans"].shown)


def test_progress_follows_the_backend_and_project_only(home):
    def id_of(url=BASE, **options):
        return resolve(home, url, Options(**options)).id

    same = {
        id_of(),
        id_of("https://dev1:pw@OTEL.invalid:443/v1/traces?key=1"),
        id_of(headers={"authorization": "new"}, content="raw", protocol="json", logs=True),
        id_of(service_name="other", resource={"team": "a"}),
    }
    assert len(same) == 1
    assert id_of("http://localhost:6006") == id_of("http://127.0.0.1:6006") == id_of("phoenix")
    others = {
        id_of("https://other.invalid"),
        id_of(f"{BASE}:8443"),
        id_of(f"{BASE}/team"),
        id_of(f"{BASE}?dataset=a"),
        id_of(headers={"X-Project-Name": "b"}),
        id_of(headers={"X-Scope-OrgID": "c"}),
        id_of(resource={"openinference.project.name": "d"}),
    }
    assert len(same | others) == 8


@pytest.mark.parametrize(
    ("preset", "variables", "url", "path", "headers"),
    [
        (
            "phoenix",
            {"PHOENIX_API_KEY": KEY, "PHOENIX_PROJECT_NAME": "shop"},
            "http://localhost:6006/v1/traces",
            ("PHOENIX_COLLECTOR_ENDPOINT", "/v1/traces"),
            {"authorization": f"Bearer {KEY}", "x-project-name": "shop"},
        ),
        (
            "langfuse",
            {"LANGFUSE_PUBLIC_KEY": "pk-lf-1", "LANGFUSE_SECRET_KEY": KEY},
            "https://cloud.langfuse.com/api/public/otel/v1/traces",
            ("LANGFUSE_HOST", "/api/public/otel/v1/traces"),
            {"authorization": basic(f"pk-lf-1:{KEY}"), "x-langfuse-ingestion-version": "4"},
        ),
        (
            "honeycomb",
            {"HONEYCOMB_API_KEY": KEY + "\n"},
            "https://api.honeycomb.io/v1/traces",
            ("HONEYCOMB_API_ENDPOINT", "/v1/traces"),
            {"x-honeycomb-team": KEY},
        ),
        (
            "weave",
            {"WANDB_API_KEY": KEY, "WEAVE_PROJECT": "team/shop"},
            "https://trace.wandb.ai/agents/otel/v1/traces",
            ("WANDB_BASE_URL", "/traces/agents/otel/v1/traces"),
            {"authorization": basic(f"api:{KEY}"), "project_id": "team/shop"},
        ),
    ],
)
def test_each_preset_asks_as_its_product_wants(
    home, env, sink, preset, variables, url, path, headers
):
    env(**variables)
    found = resolve(home, preset, NONE)
    assert (addresses(found), found.endpoints["spans"].headers) == ([url], headers)
    assert found.old_cache_name_only is (preset == "langfuse")
    assert found.openinference is (preset == "phoenix")
    assert found.most_text_bytes == (64_000 if preset == "honeycomb" else None)
    assert KEY not in repr(found)
    env(**{path[0]: sink.url + "/"})
    with Client(resolve(home, preset, NONE).endpoints["spans"]) as client:
        client.check()
    (request,) = sink.requests
    assert request.path == path[1]
    wire = {"content-type": "application/x-protobuf", "content-encoding": "gzip"}
    assert request.headers.items() >= (headers | wire).items()


def test_a_backend_is_known_by_its_address_too(home):
    assert resolve(home, f"{BASE}/api/public/otel", NONE).old_cache_name_only
    assert resolve(home, "https://api.eu1.honeycomb.io", NONE).most_text_bytes == 64_000
    assert addresses(resolve(home, "jaeger", NONE)) == ["http://localhost:4318/v1/traces"]


def test_a_preset_refuses_what_its_backend_would_drop(home, env):
    for preset, options, cause in (
        ("phoenix", Options(protocol="json"), "only protobuf"),
        ("jaeger", Options(logs=True), "takes no logs"),
        ("langfuse", NONE, "Set LANGFUSE_PUBLIC_KEY"),
        ("weave", NONE, "TEAM/PROJECT"),
    ):
        with pytest.raises(WrongCall, match=cause):
            resolve(home, preset, options)


def test_weave_reads_the_netrc_entry_of_its_own_host(home, env, user):
    def key():
        return resolve(home, "weave", NONE).endpoints["spans"].headers["authorization"]

    env(WEAVE_PROJECT="shop", WANDB_ENTITY="team")
    (user / ".netrc").write_text(
        "machine api.wandb.ai login user password cloud\n"
        "machine wandb.invalid:8443 login user password own\n"
        "default login user password other\n"
    )
    assert key() == basic("api:cloud")
    assert resolve(home, "weave", NONE).resource == {
        "wandb.entity": "team",
        "wandb.project": "shop",
    }
    env(WANDB_BASE_URL="https://wandb.invalid:8443")
    assert key() == basic("api:own")
    env(WANDB_BASE_URL=BASE)
    with pytest.raises(WrongCall, match="Set WANDB_API_KEY"):
        key()
    (user / ".netrc").write_text(f"machine a password b {KEY}")
    with pytest.raises(WrongCall, match=r"netrc file\.$"):
        key()
    env(WANDB_API_KEY="variable")
    assert key() == basic("api:variable")


def test_one_signal_s_variable_replaces_the_general_one(home, env):
    env(OTLP, ENDPOINT=f"{BASE}/base/", HEADERS="Authorization=Basic%20YQ==, b = x%2Cy,")
    env(OTLP, PROTOCOL="http/json", COMPRESSION="none", TIMEOUT="2500", CERTIFICATE="/ca.pem")
    env(OTLP + "TRACES_", ENDPOINT="https://spans.invalid/as/is", HEADERS="c=d", TIMEOUT="")
    env(OTLP + "TRACES_", PROTOCOL="http/protobuf", COMPRESSION="gzip", CLIENT_KEY="/key.pem")
    assert list(from_environment(home, NONE).endpoints) == ["spans"]
    spans, logs = from_environment(home, Options(logs=True)).endpoints.values()
    assert spans == destinations.Endpoint(
        "https://spans.invalid/as/is",
        {"c": "d"},
        timeout_seconds=2.5,
        certificate="/ca.pem",
        client_key="/key.pem",
    )
    headers = {"authorization": "Basic YQ==", "b": "x,y"}
    assert logs == destinations.Endpoint(
        f"{BASE}/base/v1/logs", headers, "json", False, 2.5, certificate="/ca.pem"
    )


@given(st.dictionaries(st.text(min_size=1), st.text()))
def test_percent_encoded_lists_come_back_whole(env, wanted):
    env(LIST=",".join(f"{quote(key)}={quote(value)}" for key, value in wanted.items()))
    assert resources.pairs("LIST") == wanted


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("PROTOCOL", "grpc", "is grpc, and provevi sends over HTTP"),
        ("TRACES_PROTOCOL", "udp", "TRACES_PROTOCOL isn't known"),
        ("HEADERS", f"Bearer {KEY}", "HEADERS isn't a list"),
        ("HEADERS", f"Authorization: Basic {KEY}==", "a name that HTTP doesn't allow"),
        ("HEADERS", f"a={KEY}%0D%0Ab:c", "holds a line end"),
        ("HEADERS", "Content-Length=1", "sets itself"),
        ("ENDPOINT", f"{KEY}@host:4317", "ENDPOINT isn't an HTTP address"),
    ],
)
def test_a_wrong_variable_is_named(home, env, name, value, cause):
    env(OTLP, **{"ENDPOINT": BASE, name: value})
    with pytest.raises(WrongCall, match=cause) as caught:
        from_environment(home, NONE)
    assert KEY not in str(caught.value)
    assert resolve(home, "https://other.invalid", NONE).endpoints["spans"].headers == {}


def test_a_flag_beats_a_variable_and_an_odd_tuning_is_only_noted(home, env):
    env(OTLP, ENDPOINT=BASE, PROTOCOL="grpc", HEADERS="a=1,b=2", TIMEOUT="5s", COMPRESSION="zstd")
    found = from_environment(home, Options(protocol="json", headers={"B": "3"}))
    assert found.endpoints["spans"] == destinations.Endpoint(
        f"{BASE}/v1/traces", {"a": "1", "b": "3"}, "json"
    )
    assert len(found.notes) == 2


@pytest.mark.parametrize(
    "switch", [{"OTEL_SDK_DISABLED": "TRUE"}, {"OTEL_TRACES_EXPORTER": "none"}]
)
def test_the_standard_switches_turn_the_environment_s_endpoint_off(home, env, switch):
    env(OTEL_EXPORTER_OTLP_ENDPOINT=BASE, **switch)
    assert from_environment(home, NONE) is None


def test_the_environment_s_headers_go_only_to_its_endpoint(home, env, write):
    write('[destinations.own]\nurl = "https://own.invalid"')
    env(OTLP, ENDPOINT=BASE, HEADERS=f"x-key={KEY}")
    for other in ("own", "jaeger", "https://other.invalid", f"{BASE}:8443", f"{BASE}/team"):
        assert resolve(home, other, NONE).endpoints["spans"].headers == {}
    assert "goes only to" in resolve(home, "https://other.invalid", NONE).notes[0]
    assert resolve(home, BASE, NONE).endpoints["spans"].headers == {"x-key": KEY}


def test_a_flag_s_header_stays_off_another_host_for_logs(home, env):
    env(OTLP, ENDPOINT=BASE, LOGS_ENDPOINT="https://logs.invalid/in")
    found = from_environment(home, Options(headers={"x-key": KEY}, logs=True))
    assert [each.headers for each in found.endpoints.values()] == [{"x-key": KEY}, {}]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::1]"])
def test_the_store_s_own_receiver_is_no_destination(home, env, write, host):
    own = f"http://{host}:21987"
    write(f'[destinations.loop]\nurl = "{own}"')
    home.port.write_text("21987\n")
    env(OTLP, ENDPOINT=own, HEADERS=f"Authorization=Bearer {home.otlp_token},x-provevi-token=1")
    assert from_environment(home, NONE) is None
    assert "a loop" in faults(home)["loop"]
    with pytest.raises(WrongCall, match="a loop"):
        resolve(home, own, NONE)
    env(OTLP, TRACES_ENDPOINT=f"{BASE}/v1/traces")
    found = from_environment(home, Options(logs=True))
    assert addresses(found) == [f"{BASE}/v1/traces", f"{BASE}/v1/logs"]
    assert [each.headers for each in found.endpoints.values()] == [{}, {}]


@pytest.mark.parametrize(
    ("url", "headers"),
    [
        ("http://a.invalid", {"x-key": KEY}),
        ("http://u:p@a.invalid", {}),
        ("http://a.invalid?k=1", {}),
    ],
)
def test_credentials_cross_a_network_in_the_clear_only_on_request(home, url, headers):
    with pytest.raises(WrongCall, match="--insecure"):
        resolve(home, url, Options(headers=headers))
    assert resolve(home, url, Options(headers=headers, insecure=True))
    assert resolve(home, url.replace("a.invalid", "localhost"), Options(headers=headers))
    assert resolve(home, "http://a.invalid", Options(headers={"x-scope-orgid": "team"}))


def test_resources_merge_per_key(home, env, write):
    write(
        f"""
        [export]
        service_name = "all"
        resource = {{ a = "all", b = "all", c = "all", d = "all", deployment.tier = 2 }}
        [destinations.one]
        url = "{BASE}"
        resource = {{ b = "one", c = "one", d = "one" }}
        """
    )
    (before,) = configured(home)
    assert before.resource["service.name"] == "all"
    env(OTEL_RESOURCE_ATTRIBUTES="c=v%20ar,d=var,service.name=list,openinference.project.name=x")
    assert resolve(home, "one", NONE).resource["service.name"] == "list"
    env(OTEL_SERVICE_NAME="var")
    found = resolve(home, "one", Options(resource={"d": "flag"}))
    merged = {"a": "all", "b": "one", "c": "v ar", "d": "flag", "deployment.tier": "2"}
    assert (found.resource, found.id) == (merged | {"service.name": "var"}, before.id)
    assert resolve(home, BASE, Options(service_name="flag")).resource["service.name"] == "flag"
    plain = destinations.resource_for(home, Options(service_name="flag"), [])
    assert (plain["a"], plain["c"], plain["service.name"]) == ("all", "v ar", "flag")


@pytest.mark.parametrize(
    "key",
    [
        *("api_key", "api.key", "db.password", "authToken", "GITHUB_TOKEN", "client-secret"),
        *(
            "token",
            "Authorization",
            "http.cookie",
            "secret.value",
            "aws.credentials",
            "private_key",
        ),
    ],
)
def test_a_secret_looking_key_is_refused_from_every_source(home, env, write, key):
    with pytest.raises(WrongCall, match=f"{key} in the flags looks like a secret"):
        resolve(home, BASE, Options(resource={key: KEY}))
    env(OTEL_RESOURCE_ATTRIBUTES=f"{key}={KEY},team=a")
    found = resolve(home, BASE, NONE)
    assert (found.resource, key in found.notes[0]) == ({"team": "a"}, True)
    write(f'[destinations.one]\nurl = "{BASE}"\nresource = {{ "{key}" = "{KEY}" }}')
    assert configured(home) == []
    assert KEY not in faults(home)["one"] + found.notes[0]


def test_values_are_judged_too_and_ordinary_attributes_pass():
    assert resources.looks_secret("db", f"postgres://dev1:{KEY}@db.invalid/shop")
    ordinary = "service.version deployment.environment.name k8s.pod.uid author team.key secret.name"
    assert [key for key in ordinary.split() if resources.looks_secret(key, "a1")] == []


@pytest.mark.parametrize(
    "fault",
    [
        'content = "all"',
        "content = true",
        'contnet = "raw"',
        'logs = "maybe"',
        'preset = "other"',
        "timeout_seconds = nan",
        f'headers = "x={KEY}"',
        f'headers = {{ "x: {KEY}" = "" }}',
        f'proxy = "socks5://dev1:{KEY}@a.invalid"',
        "credentials = true",
        "resource = { a = [1] }",
        "logs = { protocol = 'json' }",
    ],
)
def test_a_broken_destination_sends_nothing_and_stops_nothing_else(home, write, fault):
    write(
        f'[destinations.privacy-team]\nurl = "{BASE}/patterns"\n{fault}\n'
        '[destinations.good]\nurl = "https://good.invalid"\n'
    )
    assert [each.name for each in configured(home)] == ["good"]
    assert KEY not in faults(home)["privacy-team"]
    with pytest.raises(ProveviError):
        resolve(home, "privacy-team", NONE)
    assert config.load_privacy(home.config) == config.load(home.config).privacy == config.Privacy()


def test_a_broken_file_sends_nothing_and_recording_goes_on(home, write):
    good = f'[destinations.good]\nurl = "{BASE}"\n'
    for text in (good + 'content = "raw\n', good + "[export]\nresuorce = 1", "destinations = 1"):
        write(text)
        assert (configured(home), list(faults(home))) == ([], ["config.toml"])
        assert config.load_privacy(home.config) == config.Privacy()
    write(good + "[usage]\nzone = 1")
    assert len(configured(home)) == 1


@pytest.mark.parametrize("table", ["destinations", "destinations.a", "destinations.a.resource"])
def test_a_privacy_rule_under_a_destination_is_not_overlooked(home, write, table):
    write(f'[{table}]\nexclude = ["~/clients"]')
    with pytest.raises(config.ConfigError):
        config.load_privacy(home.config)


def test_two_destinations_never_share_their_progress(home, write):
    tables = (("a", ""), ("b", 'content = "raw"'), ("c", 'project = "other"'))
    write("".join(f'[destinations.{name}]\nurl = "{BASE}"\n{more}\n' for name, more in tables))
    assert [each.name for each in configured(home)] == ["a", "c"]
    assert "a already sends" in faults(home)["b"]
