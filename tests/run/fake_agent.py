"""Act as Claude Code does under `run`: `fake_agent.py PLAN`, with a JSON file as its plan.

It fires the plugin's hooks and any others at once, and appends to its transcript.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

plan = json.loads(Path(sys.argv[1]).read_text())
commands = plan.get("registered", [])
for folder in os.environ["CLAUDE_CODE_PLUGIN_DIRS"].split(":"):
    hooks = json.loads(Path(folder, "hooks/hooks.json").read_text())["hooks"]
    commands.append(hooks["SessionStart"][0]["hooks"][0]["command"])
for payload in plan["hooks"]:
    firings = [subprocess.Popen(line, shell=True, stdin=subprocess.PIPE) for line in commands]
    for firing in firings:
        firing.communicate(payload.encode())
if "path" in plan:
    with open(plan["path"], "a") as transcript:
        transcript.write(plan["lines"])
subprocess.run(plan.get("then", "true"), shell=True)
sys.exit(plan.get("status", 0))
