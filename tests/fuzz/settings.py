"""Targets for the files that people write."""

import json
import os
import shutil
import tomllib
from contextlib import suppress
from unittest.mock import patch

from provevi import config, install
from provevi.agents.registry import ADAPTERS
from provevi.capture.gate import Gate
from provevi.errors import ProveviError
from provevi.home import Home
from provevi.install.files import LeftAlone
from provevi.model.commented_json import without_comments
from tests.fuzz import mutating
from tests.install.machine import THEIRS, Machine
from tests.install.test_round_trip import DOCUMENTS

JSON = {
    "version": 1,
    "hooks": {"Stop": [THEIRS], "stop": THEIRS["hooks"], "AfterAgent": [THEIRS]},
    "env": {"OTEL_LOGS_EXPORTER": "otlp", "OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:9"},
    "telemetry": {"enabled": True, "target": "local"},
    "cleanupPeriodDays": 7,
}
TOML = [
    b'model = "gpt-5" # mine\nnotify = ["say", \'done\']\n\n[otel]\nexporter = "none"\n',
    b'otel = { environment = "dev" }\r\nhooks.state."a:b".enabled = false\r\n'
    b"[features]\r\nhooks = true",
    b'[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype = "command"\ncommand = """say\ndone"""\n'
    b'[otel.exporter.otlp-http]\nendpoint = "http://127.0.0.1:9"\n'
    b'[projects."/code"]\na = [1, [2]]\n',
]
CONFIG = b"""[privacy]\nredact = true\npatterns = ["acme_[a-z]{8}"]\nexclude = ["~/private"]
[usage]\ntimezone = "Europe/Paris"\n[retention]\ndays = 30\n[prices.own]\ninput = 1.5\noutput = 3
[export.resource]\na.b = 1\n[destinations.one]\nurl = "http://127.0.0.1:9"\nheaders = { a = "b" }
[anchors.kept]\nkind = "folder"\npath = "/code/kept"\n"""


def editors(folder):
    """Setup refuses a file and leaves it alone, or writes a valid one that uninstall restores."""
    machine = Machine(folder)
    variables = {"HOME": str(machine.user), "PATH": str(machine.bin)}
    with patch.dict(os.environ, variables):
        plans = {
            id: each.plans(machine.wiring, "user", machine.project) for id, each in ADAPTERS.items()
        }
    files = {
        f"{id} {p.path.name}".encode(): (all, p.path) for id, all in plans.items() for p in all
    }

    @patch.dict(os.environ, variables)
    def check(data):
        name, _, content = data.partition(b"\0")
        if name not in files:
            return None
        for old in (machine.user, machine.home.path):
            shutil.rmtree(old, ignore_errors=True)
        plans, path = files[name]
        machine.write(content, path)
        try:
            proposal = install.prepare_setup(machine.home, plans)
        except LeftAlone as refusal:
            assert path.name in str(refusal)
            proposal = None
        else:
            proposal.apply()
            if (before := _value_if_any(path.suffix, content)) is not None:
                assert _value(path.suffix, path.read_bytes()).keys() >= before.keys()
            assert not install.inspect(machine.home, plans).missing
            install.prepare_removal(machine.home, plans).apply()
        assert path.read_bytes() == content
        return proposal

    def mutate(data, chance, shake=mutating.shake):
        name, _, content = data.partition(b"\0")
        as_json = content.startswith(b"{") and chance.random() < 0.5
        return (
            name + b"\0" + (mutating.document if as_json else mutating.text)(content, chance, shake)
        )

    documents = [json.dumps(JSON, indent=2).encode(), *DOCUMENTS[-3::2]]
    seeds = [
        n + b"\0" + each for n in files for each in (TOML if n.endswith(b"toml") else documents)
    ]
    return seeds, mutate, check


def _value_if_any(suffix, content):
    """The editor takes TOML 1.1, as Codex does, and `tomllib` doesn't."""
    with suppress(tomllib.TOMLDecodeError):
        return _value(suffix, content)
    return None


def _value(suffix, content):
    """As a parser other than the editor's reads it."""
    text = content.decode("utf-8-sig")
    return (
        tomllib.loads(text)
        if suffix == ".toml"
        else json.loads(without_comments(text).strip() or "{}")
    )


def configuration(folder):
    """A broken `config.toml` is named as such, and never weakens the rules for privacy."""
    (home := Home(folder / "store")).create()

    def check(data):
        home.config.write_bytes(data)
        try:
            Gate(home).clean_name("/code/acme_abcdefgh")
        except ProveviError as refusal:
            assert "config.toml" in str(refusal)
        with suppress(config.ConfigError):
            found = config.load(home.config)
            found.usage.zone()
            [*config.explain(home.config)]
            assert config.load_privacy(home.config) == found.privacy
            for name, table in found.anchors.items():
                config.anchor(name, table, home.config)
            return True

    return [CONFIG], mutating.text, check
