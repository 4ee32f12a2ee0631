"""No agent's name or format appears in code outside its folder and the registry."""

import re
from pathlib import Path

import provevi
from provevi.agents.registry import ADAPTERS

ROOT = Path(provevi.__file__).parent
FOLDERS = {ROOT / "agents" / agent.replace("-", "_") for agent in ADAPTERS}
LISTS = {ROOT / "agents/registry.py", ROOT / "claude_sdk.py"}  # They only import.

# Models have names too: "claude-opus", "gemini". And a cursor is also a place in a file.
NAMES = re.compile(
    r"(?i:claude[-_ ]?(code|agent)|codex|gemini[-_ ]?cli|antigravity|copilot)"
    r"""|CLAUDE_|GEMINI_|CURSOR_|[/"'~]\.(claude|gemini|cursor)\b|cursor_version|["']cursor["']"""
    r"|(?<=[a-z,] )(?<!class )(?<!import )(?<!in )Cursor(?='s| [a-z]|\.\s)"
)
FORMATS = re.compile(
    r"(Pre|Post)ToolUse|UserPromptSubmit|Session(Start|End)\b|(Before|After)(Tool|Agent|Model)\b"
    r"|hook_event_name|transcript_path|tool_use_id|rollout|stream-json"
)


def found(pattern, paths):
    return [
        f"{path.relative_to(ROOT)}:{number}: {line.strip()}"
        for path in paths
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if pattern.search(line)
    ]


def is_about_news(line):
    """For a page, "cursor" is the name of its place in the stream of changes."""
    rest = line.replace('"cursor"', "")
    return line.startswith("web/") and "agent" not in line and not NAMES.search(rest)


def shared_code():
    paths = (path for path in ROOT.rglob("*") if path.suffix in (".py", ".html", ".js", ".css"))
    return [path for path in paths if path not in LISTS and not FOLDERS & {*path.parents}]


def test_no_agent_is_named_outside_its_folder():
    assert all(NAMES.search(f'"{agent}"') for agent in ADAPTERS)
    assert [line for line in found(NAMES, shared_code()) if not is_about_news(line)] == []


def test_a_format_that_agents_share_stays_beside_their_folders():
    outside = [path for path in shared_code() if ROOT / "agents" not in path.parents]
    assert found(FORMATS, outside) == []
