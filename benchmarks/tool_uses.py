"""The tool calls of a generated session, with their results, in Claude Code's terms."""

from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass
class ToolUse:
    id: str
    name: str
    input: Json
    output: str
    detail: Json


class Tools:
    def __init__(self, text, cwd, plant):
        self.text, self.rng, self.cwd, self.plant = text, text.rng, cwd, plant
        self.files = {}

    def draw(self, may_delegate: bool) -> ToolUse:
        use_id = self.text.token("toolu_01")
        draw = self.rng.random()
        if draw < 0.025 and may_delegate:
            task = {"description": self.text.name(), "prompt": self.text.prose(8)}
            return ToolUse(use_id, "Agent", {**task, "subagent_type": "general-purpose"}, "", {})
        if draw < 0.5:
            command, output = self.shell()
            detail: Json = {"stdout": output, "stderr": "", "interrupted": False, "isImage": False}
            return ToolUse(use_id, "Bash", {"command": command}, output, detail)
        return self.read(use_id) if draw < 0.82 else self.edit(use_id)

    def read(self, use_id: str) -> ToolUse:
        path, content = self.source_file()
        content += self.plant("file_read")
        lines = content.splitlines()
        numbered = "\n".join(f"{n}\t{line}" for n, line in enumerate(lines, 1))
        extent = {"numLines": len(lines), "startLine": 1, "totalLines": len(lines)}
        detail = {"type": "text", "file": {"filePath": path, "content": content, **extent}}
        return ToolUse(use_id, "Read", {"file_path": path}, numbered, detail)

    def edit(self, use_id: str) -> ToolUse:
        path, content = self.source_file()
        lines = content.splitlines() or [""]
        at = self.rng.randrange(len(lines))
        old, new = lines[at : at + 6], self.text.code(self.text.size(8, 0.8, 80)).splitlines()
        self.files[path] = "\n".join(lines[:at] + new + lines[at + 6 :])
        before, after = "\n".join(old), "\n".join(new)
        hunk = {
            "oldStart": at + 1,
            "oldLines": len(old),
            "newStart": at + 1,
            "newLines": len(new),
            "lines": [f"-{line}" for line in old] + [f"+{line}" for line in new],
        }
        detail = {
            "filePath": path,
            "oldString": before,
            "newString": after,
            "originalFile": content,
            "structuredPatch": [hunk],
            "userModified": False,
            "replaceAll": False,
        }
        edit = {"file_path": path, "old_string": before, "new_string": after}
        return ToolUse(use_id, "Edit", edit, f"Updated {path}.", detail)

    def source_file(self) -> tuple[str, str]:
        if self.files and self.rng.random() < 0.3:
            return self.rng.choice(list(self.files.items())[-12:])
        path = f"{self.cwd}/src/{self.text.name()}.py"
        self.files[path] = self.text.code(self.text.size(130, 0.9, 1200))
        return path, self.files[path]

    def shell(self) -> tuple[str, str]:
        """Return a command and its output."""
        tail = self.plant("tool_output_tail")  # Sits some 25 KB deep, to show up truncation.
        lines = 450 if tail else self.text.size(18, 1.3, 400)
        if tail or self.rng.random() < 0.4:
            command, output = f"pytest -v -k {self.text.name()}", self.text.test_log(lines)
        else:
            command, output = f"rg -n {self.text.name()} src", self.text.matches(lines)
        head = self.plant("tool_output")
        return command + self.plant("tool_input"), f"ok{head}\n{output}{tail}"
