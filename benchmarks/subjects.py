"""What is measured: for each tool, the shell lines that do each job. A job it lacks is left out."""

import shlex
import sqlite3
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

from benchmarks import peers

PORT = 8080
SERVER = f"http://127.0.0.1:{PORT}"
ENVIRONMENT = {
    "DO_NOT_TRACK": "1",
    "AGENTSVIEW_TELEMETRY_ENABLED": "0",
    "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
    "AGENTSVIEW_NO_BROWSER": "1",
}


@dataclass(frozen=True, kw_only=True)
class Subject:
    package: str | None = None
    is_slow: bool = False  # At importing, so it does that once, and not on a large history.
    register: str = ""  # Puts its hook in the settings of {agent}, or else of Claude Code.
    hook_log: str = ""  # Prints what it recorded of {session}.
    first_import: str = ""
    reads_codex: bool = True
    refresh: str = ""
    usage: str = ""
    totals: Callable[[dict], dict] | None = None  # Reads the usage report.
    verify: str = ""
    server: str = ""
    ready_url: str = ""
    settle: str = ""  # Leaves the store with no work in hand, for the next part.
    status: str = ""  # Prints JSON with the server's `token`.
    searches: dict[str, str] = field(default_factory=dict)  # URLs or commands, with {word}.
    event_log: str = ""  # The Python that can import its tamper-evident log.
    follows: bool = True  # Whether its server indexes what is appended to a session.


def installed(package, pattern):
    return f"{shlex.quote(str(peers.folder(package)))}/{pattern}"


def provevi_totals(report):
    return report["totals"] | report["totals"]["tokens"]


def camel_case_totals(report):
    names = {
        "input_uncached": "inputTokens",
        "cache_read": "cacheReadTokens",
        "cache_write": "cacheCreationTokens",
        "output": "outputTokens",
    }
    return {ours: report["totals"][theirs] for ours, theirs in names.items()}


# The native programs themselves: their Python and Node launchers would only add to their times.
AGENTSVIEW = installed("agentsview", "lib/python3*/site-packages/agentsview/bin/agentsview")
CCUSAGE = installed("ccusage", "node_modules/@ccusage/*/bin/ccusage")
CLAUDE_CODE_LOG = installed("claude-code-log", "bin/claude-code-log")
OFFLINE = f"AGENTSVIEW_NO_DAEMON=1 {AGENTSVIEW}"

# By default agentsview drops what Read returned and keeps no original bytes; those go to a
# separate archive. A capture needs a database, hence the first sync, which finds no sessions.
KEEP_ALL = f"""set -e; mkdir -p .agentsview .claude/projects .codex/sessions
echo 'result_content_blocked_categories = []' > .agentsview/config.toml
CLAUDE_PROJECTS_DIR=$HOME/none CODEX_SESSIONS_DIR=$HOME/none {OFFLINE} sync
{OFFLINE} archive capture capture --writers-stopped \
    --root claude=$HOME/.claude/projects --root codex=$HOME/.codex/sessions
AGENTSVIEW_DATA_DIR=$HOME/archive {OFFLINE} archive import --seed --spec capture/capture.json
rm -r capture
"""


def agentsview(before_sync="", verify=""):
    kinds = ("children", "one_shot", "automated")  # Sessions that it would otherwise leave out.
    parameters = "".join(f"&include_{kind}=true" for kind in kinds)
    flags = " ".join(f"--include-{kind.replace('_', '-')}" for kind in kinds)
    return Subject(
        package="agentsview",
        is_slow=bool(before_sync),
        first_import=f"{before_sync}{OFFLINE} sync",
        refresh=f"{OFFLINE} sync",
        usage=f"{OFFLINE} usage daily --all --offline --json",
        totals=camel_case_totals,
        verify=verify,
        server=f"{AGENTSVIEW} serve --no-browser --no-update-check --port {PORT}",
        ready_url=f"{SERVER}/api/ping",
        searches={
            "command": f"{AGENTSVIEW} session search {{word}} --limit 20 --json {flags}",
            "http": f"{SERVER}/api/v1/search?q={{word}}&limit=20",
            "scan": f"{SERVER}/api/v1/search/content?pattern={{word}}&limit=20{parameters}",
        },
    )


SUBJECTS = {
    "provevi": Subject(
        register="provevi setup --yes --agent {agent}",
        hook_log="provevi log --raw --session {session}",
        first_import="provevi import",
        refresh="provevi import",
        usage="provevi usage --json",
        totals=provevi_totals,
        verify="provevi verify",
        event_log=shlex.quote(sys.executable),
        server=f"provevi serve --port {PORT}",
        ready_url=f"{SERVER}/healthz",
        status="provevi status --json",
        settle="provevi stop && provevi import",
        searches={
            "command": "provevi search {word} --limit 20 --json",
            "http": f"{SERVER}/api/search?q={{word}}&limit=20",
        },
    ),
    "phoenix": Subject(package="arize-phoenix"),  # See `receiving.py`.
    "agent-pd": Subject(
        package="agent-pd",
        register=installed("agent-pd", "bin/pd install-hook"),
        hook_log="cat .claude/pd/audit/{session}.jsonl",
    ),
    "agentsview": agentsview(),
    "agentsview-keep-all": agentsview(
        KEEP_ALL, verify=f"AGENTSVIEW_DATA_DIR=$HOME/archive {OFFLINE} archive verify"
    ),
    "claude-code-log": Subject(
        package="claude-code-log",
        is_slow=True,
        first_import=CLAUDE_CODE_LOG,
        reads_codex=False,
        refresh=CLAUDE_CODE_LOG,
        server=f"{CLAUDE_CODE_LOG} serve --no-convert --watch --port {PORT}",
        ready_url=f"{SERVER}/api/ping",
        searches={"http": f"{SERVER}/api/search?q={{word}}&limit=20&fields=all"},
        follows=sqlite3.sqlite_version_info >= (3, 43),  # It needs `contentless_delete`.
    ),
    "aileron": Subject(package="aileron", event_log=installed("aileron", "bin/python")),
    "witness-log": Subject(package="witness-log", event_log=installed("witness-log", "bin/python")),
    "ccusage": Subject(
        package="ccusage", usage=f"{CCUSAGE} daily --offline --json", totals=camel_case_totals
    ),
}
