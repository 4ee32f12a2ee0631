"""Agents with nothing installed send to a hub, with the settings that its guide gives."""

import re
import secrets
from pathlib import Path

import pytest

from provevi.hub import verifying
from provevi.hub.hub import Hub, default_folder
from tests.hub.rig import serving
from tests.live import anthropic_model, openai_model, sandbox
from tests.live.claude_code import bash
from tests.live.codex import cell, shell

pytestmark = pytest.mark.agents

GUIDE = Path(__file__).parents[2] / "docs/team/hub.md"


def settings(team, name, language):
    (text,) = re.findall(f"```{language}\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    token = team.issued[name].otlp_token
    return text.replace("https://hub.example.com", team.url).replace("pvo_…", token)


def test_each_members_totals_are_what_their_model_served(claude, model, codex, codex_model):
    key = f"ghp_{secrets.token_hex(18)}"
    prompt = f"Feed the zebrafinch with {key}."
    with Hub(default_folder(), waits=False) as hub, serving(hub, workers=1) as team:
        (sandbox.HOME / ".claude/settings.json").write_text(settings(team, "dev1", "json"))
        codex.config.write_text(codex.config.read_text() + settings(team, "dev2", "toml"))

        say = anthropic_model.say
        claude.run(model.script(prompt, say(bash("ls")), say("Fed.")))
        say = openai_model.say
        codex.run(codex_model.script(prompt, say(cell(shell("ls"))), say("Fed.")))

        for name, served in (("dev1", model.totals()), ("dev2", codex_model.totals())):
            totals = team.get("lead", f"/members/{name}/api/usage").json()["totals"]
            totals["tokens"] = {kind: totals["tokens"][kind] for kind in served["tokens"]}
            assert {kind: totals[kind] for kind in served} == served
            assert (totals["sessions"], totals["prompts"]) == (1, 1)
            assert team.get("lead", f"/members/{name}/api/search?q=zebrafinch").json()["hits"]
            with hub.store(team.member(name)) as store:
                assert not any(key.encode() in each.body for each in store.ledger.entries_from(0))
        assert verifying.verify(hub).ok
