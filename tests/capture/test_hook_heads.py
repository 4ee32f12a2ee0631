import pytest

from provevi.agents import registry
from provevi.limits import RECORD_DEPTH


@pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini-cli"])
@pytest.mark.parametrize("depth", [1, RECORD_DEPTH + 1, 100_000])
def test_a_hook_is_placed_however_deep_its_payload_is(agent, depth):
    deep = b"[" * depth + b"]" * depth
    payload = b'{"session_id": "s1", "cwd": "/code/app", "tool_response": %b}' % deep

    context = registry.find(agent).hook_context(payload)

    assert (context.session, context.folder) == ("s1", "/code/app")
