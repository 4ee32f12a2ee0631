"""Setup only adds to a config.toml, and removal is its exact inverse, however it was written."""

import json
import shutil
import tomllib

import pytest
import tomlkit
from hypothesis import given, settings
from hypothesis import strategies as st

from provevi.agents.codex.settings.handlers import EVENTS
from provevi.errors import ProveviError
from tests.install.machine import TOKEN

HOOK = '{ type = "command", command = "say done" }'
DOCUMENTS = [
    "",
    "\n",
    "\ufeff",
    "# nothing yet",
    'model = "gpt"',
    '\ufeffmodel = "gpt" # mine\r\n\r\n[otel]\r\nmetrics_exporter = "none"\r\n',
    "[otel]\n[hooks]\n[hooks.state]\n",
    "[otel] # mine\n\n# about tui\n[tui]\n\n\n",
    'otel = { environment = "dev" }\nhooks = {}\n',
    "otel = { }\nhooks = { state = {} }\n",
    'otel.environment = "dev"\nhooks.state."a.b".enabled = false\n',
    '[hooks]\nstate."a:stop:0:0".trusted_hash = "x"\n[tui]\n[hooks.state.b]\nenabled = true\n',
    '[otel.span_attributes]\nteam = "x"\n[tui]\n',
    "[ 'otel' ]\n  \"environment\"='dev'\n",
    'text = """\n[otel]\n# "" \\"""\n"""""\nraw = \'\'\'\n[hooks]\'\'\'\n',
    "at = 1979-05-27 07:32:00Z\n",
    f"[[hooks.Stop]]\nhooks = [{HOOK}]\n[tui]\n[[hooks.Stop]]\n[[hooks.Stop.hooks]]\n",
    f"[hooks]\nStop = [\n  {{ hooks = [{HOOK}] }}, # mine\n]\nInterrupt = []\n",
    f"hooks = {{ Stop = [{{ hooks = [{HOOK}] }}] }}\n",
    "#:schema https://example.com/s.json\n[features]\nhooks = false",
    "notify = [ # mine\n  'say' ,\n  \"done\",\n]\nfeatures.hooks = false\n",
    "notify = [ ]\nfeatures = { hooks = false }\n",
]


def includes(whole, part):
    if isinstance(part, dict):
        return all(name in whole and includes(whole[name], part[name]) for name in part)
    if isinstance(part, list):
        return part in (whole[: len(part)], whole[len(whole) - len(part) :])
    return whole == part


def check_round_trip(codex, original, runs):
    codex.write(original)
    for number, events in enumerate(runs):
        codex.machine.rewire(otlp_endpoint=f"http://127.0.0.1:4000{number}")
        codex.setup(events=events)
        assert includes(codex.read(), tomllib.loads(original.removeprefix("\ufeff")))
        assert codex.read()["otel"]["log_user_prompt"] is True
        running = codex.running() + codex.running(codex.config)
        is_off = codex.read().get("features", {}).get("hooks") is False
        assert {e for e, command in running if command == "ours"} == {*(() if is_off else events)}
    assert not any(change.changed for change in codex.setup(events=runs[-1]))
    codex.uninstall()
    assert codex.config.read_bytes() == original.encode()
    assert list(codex.folder.iterdir()) == [codex.config]


@pytest.mark.parametrize("original", DOCUMENTS)
def test_uninstall_restores_every_byte(codex, original):
    check_round_trip(codex, original, [["Stop"], EVENTS[-4:]])


def test_additions_use_the_line_ends_of_the_file(codex):
    codex.write("[features]\r\nhooks = false\r\n")
    codex.setup()
    assert b"\n" not in codex.config.read_bytes().replace(b"\r\n", b"")


def test_an_inline_table_may_span_lines_as_it_may_for_codex(codex):
    original = codex.write('otel = {\n  environment = "dev", # mine\n}\n')
    codex.setup()
    assert codex.inspect().telemetry == "current"
    codex.uninstall()
    assert codex.config.read_bytes() == original


TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\x7f"), max_size=6)
GROUPS = st.lists(st.just({"hooks": [{"type": "command", "command": "say done"}]}), max_size=2)
STATES = st.dictionaries(TEXT, st.just({"trusted_hash": "x"}), max_size=2)
SETTINGS = st.fixed_dictionaries(
    {},
    optional={
        "notify": st.lists(TEXT, max_size=2),
        "features": st.fixed_dictionaries({"hooks": st.booleans()}),
        "otel": st.fixed_dictionaries({}, optional={"environment": TEXT, "tags": STATES}),
        "hooks": st.fixed_dictionaries({}, optional={"state": STATES, "Stop": GROUPS}),
        "other": st.dictionaries(TEXT, st.integers(0, 9) | TEXT, max_size=2),
    },
)
ENDS = st.sampled_from(["\n", "\n", "\n\n", " # c = [\n", "\n# [otel]\n"])


@st.composite
def documents(draw):
    """Write each table at random with a header, dotted keys or braces."""

    def dotted(names):
        return ".".join(json.dumps(name, ensure_ascii=False) for name in names)

    def inline(value):
        gap = draw(st.sampled_from(["", " "]))
        if isinstance(value, dict):
            pairs = (f"{dotted([name])}{gap}={gap}{inline(value[name])}" for name in value)
            return f"{{{gap}{f',{gap}'.join(pairs)}{gap}}}"
        if isinstance(value, list):
            items = "".join(f"{inline(item)},{draw(ENDS) if gap else ''}" for item in value)
            return f"[{gap}{items if gap else items[:-1]}]"
        return json.dumps(value, ensure_ascii=False)

    def pairs(table, section, prefix, sections):
        text = ""
        for name, value in table.items():
            style, key = draw(st.sampled_from(["header", "dotted", "inline"])), [*prefix, name]
            if style == "header" and ((name == "Stop" and value) or isinstance(value, dict)):
                sections.append(([*section, *key], value))
            elif style == "dotted" and isinstance(value, dict) and value:
                text += pairs(value, section, key, sections)
            else:
                text += f"{dotted(key)} = {inline(value)}{draw(ENDS)}"
        return text

    sections = []
    text = pairs(draw(SETTINGS), [], [], sections)
    for key, value in sections:  # It grows meanwhile.
        for each in value if isinstance(value, list) else [value]:
            header = f"[[{dotted(key)}]]" if isinstance(value, list) else f"[{dotted(key)}]"
            text += header + draw(ENDS) + pairs(each, key, [], sections)
    text = text.rstrip("\n") if draw(st.booleans()) else text
    return draw(st.sampled_from(["", "\ufeff"])) + text.replace(
        "\n", draw(st.sampled_from(["\n", "\r\n"]))
    )


RUNS = st.lists(
    st.lists(st.sampled_from(["Stop", "SessionEnd"]), min_size=1, unique=True),
    min_size=1,
    max_size=2,
)


@settings(max_examples=60)
@given(original=documents(), runs=RUNS)
def test_any_setups_and_an_uninstall_change_nothing(codex, original, runs):
    check_round_trip(codex, original, runs)


@pytest.mark.parametrize("original", DOCUMENTS)
def test_uninstall_needs_no_receipt_port_or_token(codex, machine, original):
    def without_empties(value):
        if not isinstance(value, dict):
            return value
        inner = {name: without_empties(each) for name, each in value.items()}
        return {name: each for name, each in inner.items() if each not in ({}, [])}

    codex.write(original)
    before = codex.read()
    codex.setup(events=["Stop"])
    shutil.rmtree(machine.home.path)
    machine.rewire(otlp_endpoint="http://a", otlp_token="b", hook_command="c # provevi-hook")

    codex.uninstall()

    assert without_empties(codex.read()) == without_empties(before)


def test_entries_that_a_formatter_has_rewritten_are_still_known(codex, machine):
    codex.write(f"[[hooks.Stop]]\nhooks = [{HOOK}]\n")
    before = codex.read()
    codex.setup()
    codex.write(tomlkit.dumps(codex.read()))
    assert "[[hooks.Stop.hooks]]" in codex.config.read_text()
    machine.rewire(otlp_endpoint="http://127.0.0.1:5", hook_command="new # provevi-hook")

    codex.setup()
    assert (codex.inspect().telemetry, codex.inspect().outdated) == ("current", ())
    assert len(codex.running(codex.config)) == len(EVENTS)
    codex.uninstall()
    assert codex.read() == before


def test_no_value_of_the_users_is_shown_or_stored(codex, machine):
    codex.write(
        'notify = ["hunter2", """\nhunter2 # "\n"""] # hunter2\n'
        "otel = { environment = 'hunter2', pin = 987654321 }\nfeatures.hooks = false\n"
    )

    changes = codex.setup()
    stored = b"".join(path.read_bytes() for path in machine.home.path.glob("receipts/*"))
    shown = f"{changes}{codex.uninstall()}{stored}"

    assert "Bearer …" in shown
    assert [secret for secret in ("hunter2", "987654321", TOKEN) if secret in shown] == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'a = 1\nb = "cut\n', "line 2: it is not valid TOML"),
        (b"[otel]\n[otel]\n", "it is not valid TOML"),
        (b"[a]\nb = 1\nb = 2\n", "it is not valid TOML"),
        (b"\notel = 3\n", "line 2: otel must be a table"),
        (b"\n[[hooks]]\n", "line 2: hooks must be a table"),
        (b"[hooks]\nstate = []\n", "line 2: hooks.state must be a table"),
        (b'features.hooks = false\nnotify = "say"\n', "line 2: notify must be an array"),
        (b"a = 1\n# \xff\n", "line 2: it is not UTF-8"),
        pytest.param(b"a = " + b"[" * 50_000, "it is not valid TOML", id="deep"),
    ],
)
def test_a_bad_file_is_named_and_nothing_is_registered(codex, content, message):
    codex.write(content)

    with pytest.raises(ProveviError, match=f"config.toml.*{message}"):
        codex.setup()

    assert [path.read_bytes() for path in codex.folder.iterdir()] == [content]
