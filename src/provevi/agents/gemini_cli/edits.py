"""The tools that read and change files."""

from provevi.agents.arguments import Tool, reads, replaces, runs, writes

_PATH = ("file_path", "absolute_path")

TOOLS: dict[str, Tool] = {
    "read_file": reads(*_PATH),
    "write_file": writes(_PATH, "content"),
    "replace": replaces(_PATH, "old_string", "new_string"),
    "run_shell_command": runs(("command",), "dir_path", "directory"),
}
