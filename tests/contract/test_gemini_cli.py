"""Gemini CLI's adapter keeps the contract."""

import json

from provevi.agents.registry import ADAPTERS
from provevi.testing import Files, Hook, Stream, Telemetry, check
from tests.gemini_chats import Chat, stream, tokens, use

PROMPT, COMMAND = "Why is the build red?", "make check-all"


def recording(folder):
    chat, call = Chat(), use("t1", args={"command": COMMAND})
    chat.hook("SessionStart", source="startup")
    chat.prompt(PROMPT).reply("", call, used=tokens(90)).reply("A fixture is missing.")
    chat.hook("Notification", notification_type="Other", message="Look here.")
    chat.hook("PreCompress", trigger="auto")
    chat.hook("SessionEnd", reason="exit")
    inputs = [
        Files(chat.write(folder)),
        *(Hook(*fired) for fired in chat.hooks),
        Telemetry(json.dumps(chat.telemetry()).encode()),
        Stream(stream(PROMPT, call, "A fixture ", "is missing.")),
    ]
    return inputs, 230


def test_it_keeps_the_contract(tmp_path):
    inputs, total = recording(tmp_path)
    (shown,) = check(ADAPTERS["gemini-cli"], inputs, total_tokens=total, private=[COMMAND])
    assert shown["session"]["title"] == PROMPT
