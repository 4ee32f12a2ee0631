"""The tools that read and change files."""

from provevi.agents.arguments import Tool, reads, replaces, runs, writes

_PATH = ("file_path",)
_REPLACES = replaces(_PATH, "old_string", "new_string", "edits")

TOOLS: dict[str, Tool] = {
    "Read": reads(*_PATH),
    "NotebookRead": reads("notebook_path"),
    "Write": writes(_PATH, "content"),
    "Edit": _REPLACES,
    "MultiEdit": _REPLACES,
    "NotebookEdit": replaces(("notebook_path",), "old_source", "new_source"),
    "Bash": runs(("command", "full_command")),
    "PowerShell": runs(("command",)),
}
