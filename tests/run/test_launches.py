"""What each agent is started with, and the trace context that it gets."""

import json
import os
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provevi.agents import registry
from provevi.capture import address
from provevi.home import RunHome
from provevi.model.launches import Item, Run
from provevi.model.runs import TraceContext
from provevi.recorder.run.environment import Changes

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
VALID = f"00-{TRACE}-{PARENT}-01"


def launch(agent, *command, recorded=True):
    wiring = address.wiring(RunHome(Path("/store"), "r1"), agent, 4000, "TOKEN")
    places = {"store": Path("/store"), "folder": Path("/store/runs/r1")}
    run = Run(command=command, wiring=wiring, recorded=recorded, **places)
    return registry.find(agent).launch(run)


def override(start, key):
    (text,) = [word for word in start.arguments if word.startswith(f"{key}=")]
    return tomllib.loads(f"value={text.partition('=')[2]}")["value"]


@pytest.mark.parametrize(
    ("traceparent", "flags"),
    [(VALID, "01"), (f" {VALID[:-2]}02\t", "03"), (f"cc{VALID[2:-2]}f0-more", "01")],
)
def test_a_valid_parent_is_joined(traceparent, flags):
    context = TraceContext.below(traceparent, "")

    assert context.traceparent == f"00-{TRACE}-{context.span_id}-{flags}"
    assert context.parent_span_id == PARENT != context.span_id


@pytest.mark.parametrize(
    "traceparent",
    [
        *("", VALID.upper(), VALID[:-1], f"{VALID}-more", f"{VALID}\n", f"ff{VALID[2:]}"),
        *(VALID.replace(TRACE, "0" * 32), VALID.replace(PARENT, "0" * 16), f"cc{VALID[2:]}.x"),
    ],
)
def test_an_invalid_parent_isnt(traceparent):
    context = TraceContext.below(traceparent, "a=1")

    assert (context.trace_id == TRACE, context.parent_span_id, context.state) == (False, None, None)


@pytest.mark.parametrize(
    ("tracestate", "kept"),
    [
        ("a=1 ,, 7b@c=x y", "a=1,7b@c=x y"),
        *((bad, None) for bad in ("", "A=1", "a=", "a=1=2", "a=1,a=2", "a=é", f"a={'x' * 257}")),
        (",".join(f"k{number}=v" for number in range(33)), None),
    ],
)
def test_only_a_valid_state_is_kept(tracestate, kept):
    assert TraceContext.below(VALID, tracestate).state == kept


@given(st.text(), st.text())
def test_what_is_handed_on_is_always_valid(traceparent, tracestate):
    first = TraceContext.below(traceparent, tracestate)
    second = TraceContext.below(first.traceparent, first.state or "")

    assert (second.trace_id, second.parent_span_id) == (first.trace_id, first.span_id)


@given(st.dictionaries(st.sampled_from(["A", "B", "LIST"]), st.text("x:", min_size=1)))
def test_changes_to_the_environment_can_be_undone(before):
    changes, environment = (
        Changes({"A": "ours", "B": None}, [Item("LIST", "/ours", ":")]),
        dict(before),
    )

    changes.apply(environment)
    assert environment["LIST"].split(":")[0] == "/ours"
    changes.undo(environment)

    assert environment == before


def test_an_endpoint_that_claude_code_wouldnt_use_costs_no_route(monkeypatch):
    own = {"ENDPOINT": "http://own.invalid", "TRACES_HEADERS": "key=own"}
    for name, value in own.items():
        monkeypatch.setenv(f"OTEL_EXPORTER_OTLP_{name}", value)

    found = launch("claude-code", "claude").variables

    assert found["OTEL_EXPORTER_OTLP_ENDPOINT"].startswith("http://127.0.0.1")
    assert found["OTEL_EXPORTER_OTLP_TRACES_HEADERS"] is None
    assert "OTEL_EXPORTER_OTLP_ENDPOINT" not in launch("claude-code", "./script").variables


@pytest.mark.parametrize("place", ["environment", "user", "project", "flag", "flag's file"])
def test_claude_codes_own_telemetry_is_left_alone(user, monkeypatch, place):
    own, flags = {"env": {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://own.invalid"}}, []
    files = {"user": ".claude/settings.json", "project": "app/.claude/settings.json"}
    for folder in (".claude", "app/.claude"):
        (user / folder).mkdir(parents=True)
    monkeypatch.chdir(user / "app")
    if place == "environment":
        monkeypatch.setenv(*own["env"].popitem())
        monkeypatch.setenv("CLAUDE_CODE_ENABLE_TELEMETRY", "1")
    elif place == "flag":
        flags = ["--settings", json.dumps(own)]
    else:
        (user / files.get(place, "own.json")).write_text(json.dumps(own))
        flags = [f"--settings={user}/own.json"]

    found = launch("claude-code", "claude", *flags)

    assert list(found.variables) == ["OTEL_LOG_RAW_API_BODIES"]
    assert "OTEL_EXPORTER_OTLP_ENDPOINT is yours" in found.notes[0]


def test_off_the_record_a_flag_that_silences_hooks_is_warned_of():
    (note,) = launch("claude-code", "/opt/claude", "--bare", recorded=False).notes

    assert note.startswith("--bare") and note.endswith("may be recorded.")


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["exec", "--", "-c"],
        ["-p", "agents", "exec", "queue"],
        ["-cmodel=x", "exec", "--config", "a.b=[", "hello"],
        ["app-server"],
    ],
)
def test_codex_keeps_its_arguments_and_gets_no_token_among_them(words):
    start = launch("codex").start(words)

    ours = ("-c", "hooks=", "otel.")
    assert [w for w in start.arguments if not w.startswith(ours)] == [
        w for w in words if not w.startswith(ours)
    ]
    assert "TOKEN" not in str(start.arguments)
    assert "TOKEN" in str(start.variables)
    assert launch("codex").start(start.arguments).arguments == start.arguments


@pytest.mark.parametrize(
    "words", [["app-server", "daemon", "start"], ["-c", "a=1", "agents"], ["--remote=unix://"]]
)
def test_codexs_servers_are_no_part_of_a_run(words):
    assert launch("codex").start(words) is None


def test_another_programs_arguments_arent_touched():
    words = ["mcp", "add", "tickets", "sh", "-c", "serve"]

    assert launch("codex").start(words).arguments == words


def test_codex_starts_even_if_its_arguments_cant_be_understood(cli, user):
    (user / "codex").write_text("#!/bin/sh\necho $#")
    (user / "codex").chmod(0o700)

    done = cli("run", user / "codex", "-c", f"hooks.Stop{'.a' * 5000}=1")

    assert done.stdout == "2\n"
    assert "starts without this run's settings" in done.stderr


@given(st.text(st.characters(codec="utf-8")))
def test_the_callers_hooks_keep_their_place_and_get_no_trust(command):
    escaped = "".join(f"\\U{ord(character):08x}" for character in command)
    given = f'hooks.Stop=[{{hooks=[{{command="{escaped}"}}]}}]'

    hooks = override(launch("codex").start(["exec", "-c", given]), "hooks")

    assert hooks["Stop"][0] == {"hooks": [{"command": command}]}
    assert [key.rpartition("toml")[2] for key in hooks["state"] if ":stop:" in key] == [":stop:1:0"]


def test_codexs_own_telemetry_in_a_profile_is_left_alone(user):
    (user / ".codex").mkdir()
    own = 'otel.exporter.otlp-http = { endpoint = "http://own.invalid", protocol = "json" }'
    (user / ".codex/work.config.toml").write_text(own)

    assert "otel" in str(launch("codex").start(["exec"]).arguments)
    start = launch("codex").start(["exec", "--profile", "work"])
    assert "otel" not in str(start.arguments)
    assert start.notes


OWN_EXPORTER = '{ otlp-http = {\n  endpoint = "http://own.invalid",\n  protocol = "json",\n} }'


@pytest.mark.parametrize(
    ("config", "words", "note"),
    [
        (f"[otel]\nexporter = {OWN_EXPORTER}", [], "otel.exporter is yours"),
        ("", ["-c", f"otel.exporter={OWN_EXPORTER}"], "otel.exporter is yours"),
        ("[otel\n", [], "config.toml can't be read"),
    ],
)
def test_codexs_own_exporter_is_left_alone_however_it_is_written(user, config, words, note):
    (user / ".codex").mkdir()
    (user / ".codex/config.toml").write_text(config)

    start = launch("codex").start(["exec", *words])

    assert "127.0.0.1" not in str(start.arguments)
    assert note in start.notes[0]


@pytest.mark.parametrize(
    ("files", "words", "cause"),
    [
        ({}, "exec --disable hooks", "--disable hooks"),
        ({}, "--disable=codex_hooks", "--disable codex_hooks"),
        ({}, "-c features.hooks=false exec", "features.hooks in the arguments"),
        ({}, "--remote unix://", "--remote"),
        ({"config.toml": "features.hooks = false"}, "exec", "config.toml"),
        ({"work.config.toml": "features.hooks = false"}, "-p work", "work.config.toml"),
        ({"etc/requirements.toml": "allow_managed_hooks_only = true"}, "exec", "allow_managed"),
        ({"etc/requirements.toml": "features.hooks = false"}, "--enable hooks", "requirements"),
        ({"config.toml": "features.hooks = false"}, "exec --enable hooks", None),
        ({"config.toml": "features.hooks = false"}, "exec --ephemeral", None),
        ({"config.toml": "features.hooks = false"}, "login status", None),
        ({}, "exec --disable apps", None),
    ],
)
def test_off_the_record_codex_needs_its_hooks(user, monkeypatch, files, words, cause):
    (user / ".codex/etc").mkdir(parents=True)
    monkeypatch.setattr("provevi.agents.codex.settings.places.SYSTEM_FOLDER", user / ".codex/etc")
    for name, text in files.items():
        (user / ".codex" / name).write_text(text)

    refusal = launch("codex", recorded=False).start(words.split()).refusal

    assert cause in refusal if cause else refusal is None


@pytest.mark.parametrize("way", [["codex"], ["sh", "-c", 'codex "$@"', "sh"]])
def test_a_codex_that_cant_be_kept_out_isnt_started(cli, user, way):
    (user / "codex").write_text("#!/bin/sh\necho started")
    (user / "codex").chmod(0o700)
    command = "--", *way, "exec", "--disable", "hooks"
    environment = os.environ | {"PATH": f"{user}:/bin"}

    refused = cli("run", "--no-trace", *command, env=environment, status=126)
    recorded = cli("run", *command, env=environment)

    assert (refused.stdout, recorded.stdout) == ("", "started\n")
    assert "--disable hooks keeps" in refused.stderr
    assert "hooks, so they are missing" in recorded.stderr


@pytest.mark.parametrize(
    ("root", "recorded", "expected"),
    [
        ("/own", True, []),
        ("/own", False, []),
        ("/store/inbox/codex", True, ["/store/inbox/runs/r1/codex"]),
        ("/store/inbox/codex", False, [None]),
    ],
)
def test_bundles_are_redirected_only_from_the_store(monkeypatch, root, recorded, expected):
    monkeypatch.setenv("CODEX_ROLLOUT_TRACE_ROOT", root)

    assert list(launch("codex", recorded=recorded).variables.values()) == expected


def test_a_script_sees_codex_only_if_it_is_installed(cli, user):
    script, environment = "command -v codex && codex exec hi", os.environ | {"PATH": f"{user}/bin"}
    assert (
        cli("run", "/bin/sh", "-c", f"{script} || exit 9", env=environment, status=9).stdout == ""
    )
    (user / "bin").mkdir()
    (user / "bin/codex").write_text('#!/bin/sh\necho "$@"; exit 5')
    (user / "bin/codex").chmod(0o700)

    done = cli("run", "/bin/sh", "-c", script, env=environment, status=5)

    assert done.stdout.endswith(" exec hi\n")
    assert done.stdout.count("-c hooks={") == 1
