"""The target for what a model writes: the commands, patches and cells that are read as edits."""

import json
from contextlib import suppress

import msgspec

from provevi.agents import guard
from provevi.agents.registry import ADAPTERS
from provevi.errors import Unreadable
from provevi.model.records import ANY, parse
from tests.fuzz import mutating

HUNK = "@@ -1,2 +1,2 @@\n kept\n-old\n+new\n"
PATCH = (
    f"*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n{HUNK}"
    "*** Add File: c.py\n+new\n*** Delete File: d.py\n*** End Patch\n"
)
COMMANDS = [
    "cd src && cat <<-'END' | tee -a a.py > b.py\n\tx = \"$y\"\n\tEND\ngit -C .. commit -m 'Go'",
    r"""sed -i 's/old/n\/w/g' a.py; printf '%s\n' $'\u00e9' "b" >> c.py 2>&1; echo -e "a\tb" >d""",
    """sudo bash -lc 'mv a.py b.py lib/ && rm c.py' # tidy\npython3 -c "open('d.py', 'w')" """,
    f"git apply <<END\n--- a/a.py\n+++ b/a.py\n{HUNK}END\napply_patch <<'END'\n{PATCH}END",
]
CELL = f"// Go\nawait run({{cmd: 'rm a', workdir: \"/code\"}}); await patch(String.raw`{PATCH}`)"
CHANGE = {"old_string": "old", "new_string": "new"}
CALLS = [
    *(("claude-code", "Bash", {"command": command}) for command in COMMANDS),
    ("claude-code", "MultiEdit", {"file_path": "a.py", "edits": [CHANGE]}),
    ("codex", "shell", {"command": ["bash", "-c", COMMANDS[0]], "workdir": "/code"}),
    ("codex", "exec", CELL),
    ("codex", "apply_patch", PATCH),
    ("codex", "apply_patch", [{"path": "a.py", "kind": {"type": "update"}, "diff": HUNK}]),
    ("codex", "apply_patch", {"a.py": {"type": "add", "content": "new"}}),
    ("cursor", "ApplyPatch", PATCH),
    ("cursor", "Write", {"path": "a.py", "contents": "new"}),
    ("gemini-cli", "replace", {"file_path": "a.py", **CHANGE}),
    ("antigravity", "write_to_file", {"TargetFile": '"a.py"', "CodeContent": '"new"'}),
]


def edits(folder):
    """Any arguments give sound actions, which the index can store."""

    def check(data):
        agent, tool, arguments = [*data.split(b"\t", 2), b"", b""][:3]
        if adapter := ADAPTERS.get(agent.decode(errors="replace")):
            with suppress(Unreadable):
                found = adapter.edits(tool.decode(errors="replace"), parse(ANY, arguments))
                msgspec.msgpack.encode([*map(guard._checked, found)])
                return found
        return None

    def mutate(data, chance, shake=mutating.shake):
        head, tab, arguments = data.rpartition(b"\t")
        change = mutating.wording if chance.random() < 0.8 else mutating.document
        return head + tab + change(arguments, chance, shake)

    seeds = [f"{agent}\t{tool}\t{json.dumps(given)}".encode() for agent, tool, given in CALLS]
    return seeds, mutate, check
