"""Text that trips up encoders and line readers is recorded, found, verified and exported."""

from typing import get_args

import pytest

import provevi
from provevi.api.documents import Format
from tests.gemini_chats import Chat
from tests.rollouts import Rollout
from tests.transcripts import Transcript, hook

SESSIONS = {
    "claude-code": lambda text: Transcript().turn(text, text, text),
    "codex": lambda text: Rollout().begin(2, text).answer(text).counter(100, 100),
    "gemini-cli": lambda text: Chat().prompt(text).reply(text),
}


@pytest.mark.parametrize("agent", SESSIONS)
@pytest.mark.parametrize(
    ("written", "read"), [(rb"\ud83d", "\ufffd"), ("\u2028\u2029\x85".encode(), "\u2028\u2029\x85")]
)
def test_half_a_character_and_unicode_line_ends_cost_nothing(tmp_path, agent, written, read):
    def spoiled(data):
        return data.replace(b"HERE", written)

    path = SESSIONS[agent](text := "cut HERE short").write(tmp_path)
    path.write_bytes(spoiled(path.read_bytes()))
    with provevi.open() as history:
        report = history.import_files(path)
        history.record_hook("claude-code", spoiled(hook("UserPromptSubmit", "fired", prompt=text)))

        assert (report.entries, report.notices) == (path.read_bytes().count(b"\n"), [])
        found = {hit.session for hit in history.search("short").hits}
        prompts = [history.show(each, content=True).activities[0].content for each in found]
        assert prompts == [{"prompt": f"cut {read} short"}] * 2
        assert history.verify(deep=True).ok
        for format in get_args(Format):
            assert "short" in b"".join(history.export(format)).decode()
