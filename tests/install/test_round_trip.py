"""Removal is the exact inverse of setup, however the file was written."""

import json
import re
import shutil
from typing import Any

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.install.machine import THEIRS, Machine

BOM = b"\xef\xbb\xbf"
DOCUMENTS = [
    b"",
    b" \n",
    BOM,
    b"// nothing yet",
    b"{}",
    b"{ }\n",
    b"{\n}\n",
    b"{ // mine\n}",
    b'{"hooks": {}}',
    b'{"hooks":{"Stop":[]},"env":{ }}',
    b'{\n\t"hooks": {\n\t\t"Stop": [\n\t\t]\n\t}\n}',
    b'{"hooks": {"Stop": [{"hooks": []}]}}',
    b'{\r\n    "model": "opus" // mine \r\n}\r\n',
    BOM + b'{"model": "opus"}',
    b'{"big": 1e+9, "url": "http://a/*b*/", "lone": "\\ud800", "twice": 1, "twice": 2}',
    b'{"cleanupPeriodDays": 7.0, "env": {"OTEL_LOG_USER_PROMPTS": "1"}}',
    b'{/* mine */ "model":"opus","hooks":{"Stop":[%s]}}' % json.dumps(THEIRS).encode(),
]


@pytest.mark.parametrize("original", DOCUMENTS)
def test_uninstall_restores_every_byte(machine: Machine, original: bytes) -> None:
    machine.write(original)

    assert machine.setup(keep_days=90).changed
    assert not machine.inspect().missing
    assert not machine.setup(keep_days=90).changed
    machine.uninstall()

    assert machine.file.read_bytes() == original


@pytest.mark.parametrize(
    "layout", [{"indent": 2}, {"indent": 4}, {"indent": "\t"}, {}, {"separators": (",", ":")}]
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_additions_follow_the_layout(machine: Machine, layout: Any, newline: str) -> None:
    def written(value: object) -> bytes:
        return json.dumps(value, **layout).replace("\n", newline).encode()

    machine.write(written({"hooks": {"Stop": [THEIRS], "PreToolUse": []}, "env": {}}))
    machine.setup()

    assert machine.file.read_bytes() == written(machine.read())


def test_a_comment_stays_beside_its_value(machine: Machine) -> None:
    machine.write(b'{\n  "model": "opus" // mine\n}\n')

    change = machine.setup()

    assert b'"model": "opus", // mine\n' in machine.file.read_bytes()
    assert any("has comments" in note for note in change.notes)


def test_comments_added_since_are_kept(machine: Machine) -> None:
    machine.setup(events=["Stop"])
    machine.write(machine.file.read_bytes().replace(b'"env": {', b'"env": { // mine'))

    machine.uninstall()

    assert machine.file.read_bytes() == b'{\n  "env": { // mine\n  }\n}\n'


SCALARS = st.none() | st.booleans() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=4
)
GROUPS = st.lists(st.sampled_from([THEIRS, {"matcher": "Bash", "hooks": []}]), max_size=2)
SETTINGS = st.fixed_dictionaries(
    {},
    optional={
        "hooks": st.dictionaries(st.sampled_from(["Stop", "PreToolUse", "Other"]), GROUPS),
        "env": st.dictionaries(st.sampled_from(["A", "OTEL_LOG_TOOL_DETAILS"]), st.text()),
        "cleanupPeriodDays": st.integers(1, 200),
        "other": VALUES,
    },
)
GAPS = st.sampled_from(
    ["", "", " ", "\n", "\n  ", "\r\n\t", " /* c, } */", ' // "c" ]\n', "//\r\n"]
)
EVENTS = st.lists(st.sampled_from(["Stop", "PreToolUse", "SessionEnd"]), min_size=1, unique=True)


@st.composite
def documents(draw: st.DrawFn) -> tuple[dict[str, Any], bytes]:
    value = draw(SETTINGS)
    text = json.dumps(value, ensure_ascii=draw(st.booleans()))
    tokens = re.findall(r'"(?:[^"\\]|\\.)*"|[\w.+-]+|\S', text)
    spaced = "".join(draw(GAPS) + token for token in tokens) + draw(GAPS)
    return value, draw(st.sampled_from([b"", BOM])) + spaced.encode()


def parsed(content: bytes) -> Any:
    text = content.decode("utf-8-sig")
    return json.loads(re.sub(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', r"\1", text))


quick = settings(
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


@quick
@given(document=documents(), runs=st.lists(EVENTS, min_size=1, max_size=2))
def test_any_setups_and_an_uninstall_change_nothing(
    machine: Machine, document: tuple[Any, bytes], runs: list[list[str]]
) -> None:
    original = machine.write(document[1])

    for number, events in enumerate(runs):
        machine.rewire(otlp_endpoint=f"http://127.0.0.1:4000{number}")
        machine.setup(events=events, keep_days=100 + number)
    machine.uninstall()

    assert machine.file.read_bytes() == original


@quick
@given(document=documents(), events=EVENTS)
def test_setup_only_adds_and_needs_no_receipt_to_be_undone(
    machine: Machine, document: tuple[Any, bytes], events: list[str]
) -> None:
    value, original = document
    machine.write(original)
    hooks, env = value.get("hooks", {}), value.get("env", {})

    machine.setup(events=events)
    result = parsed(machine.file.read_bytes())
    shutil.rmtree(machine.home.path)
    machine.uninstall()
    rest = parsed(machine.file.read_bytes())

    added = {event: [*hooks.get(event, []), {"hooks": [machine.handler]}] for event in events}
    assert result == value | {"hooks": hooks | added, "env": result["env"] | env}
    assert rest.get("env", {}) == env
    assert all(rest.get("hooks", {}).get(event, []) == hooks.get(event, []) for event in events)
