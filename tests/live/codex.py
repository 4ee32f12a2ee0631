"""The real Codex, in a small project, talking to the mock model.

    def test_it(provevi, codex, codex_model):  # Or `bare_provevi`, to go without `setup`.
        prompt = codex_model.script("List the files.", say(cell(shell("ls"))), say("Just one."))
        session = codex.run(prompt)
        assert_recorded(provevi, codex_model, prompts=1)

    codex.run(prompt, "resume", session)        # Also "--ephemeral", "-m", CLASSIC_MODEL
    codex.exec(prompt, "--json").stdout         # The bytes of the stream
    codex.exec(prompt, under=["provevi", "run", "--"], status=1)
    codex.open("-a", "on-request")              # The terminal UI
    with codex.app_server() as server:
        server.turn(server.start_thread(), prompt)

The model's address is in Codex's settings, so any program that starts Codex in `PROJECT` reaches
the mock too.
"""

import itertools
import json
import os
import shutil
import subprocess

from tests.live import sandbox
from tests.live.openai_model import text_tool, tool
from tests.live.sandbox import PROJECT
from tests.live.terminal import Terminal

CODEX_HOME = sandbox.HOME / ".codex"
MODEL, SMALL_MODEL = "gpt-6.3-astra", "gpt-6-luna"  # These call tools through `cell`.
CLASSIC_MODEL = "gpt-5.5"  # This one calls them directly.
# Codex's own sandbox is off, as many machines don't let it nest in ours.
SETTINGS = """\
model = "{model}"
model_provider = "mock"
model_instructions_file = "{home}/instructions.md"
model_reasoning_summary = "auto"
approval_policy = "never"
sandbox_mode = "danger-full-access"
allow_login_shell = false
check_for_update_on_startup = false

[model_providers.mock]
name = "mock"
base_url = "{url}"
wire_api = "responses"

[projects."{project}"]
trust_level = "trusted"

[analytics]
enabled = false

[features]
apps = false
plugins = false
daemon_updates = false

[skills.bundled]
enabled = false
"""


def shell(command, **options):
    return tool("exec_command", cmd=command, **options)


def add_file(name, line):
    return text_tool(
        "apply_patch", f"*** Begin Patch\n*** Add File: {name}\n+{line}\n*** End Patch"
    )


def cell(*calls):
    """One code-mode call that makes these calls in turn, and prints their results."""
    lines = [
        f"text(await tools.{call['name']}({call.get('arguments') or json.dumps(call['input'])}));"
        for call in calls
    ]
    return text_tool("exec", "\n".join(lines))


def spawn(name, task, **options):
    return tool("spawn_agent", "collaboration", task_name=name, message=task, **options)


def wait_for_agent():
    return tool("wait_agent", "collaboration", timeout_ms=60_000)


class Codex:
    def __init__(self, model):
        assert shutil.which("codex"), "Codex isn't installed. Run `make test-agents`."
        self.environment = os.environ | {"SHELL": "/bin/bash"}
        self.config = CODEX_HOME / "config.toml"
        self._model = model
        sandbox.make_project()
        subprocess.run(["git", "init", "-qb", "main"], cwd=PROJECT, check=True)
        CODEX_HOME.mkdir()
        (CODEX_HOME / "instructions.md").write_text("You work on a small test project.\n")
        self.config.write_text(
            SETTINGS.format(model=MODEL, home=CODEX_HOME, url=model.url, project=PROJECT)
        )

    def start(self, prompt, *options, under=(), folder=PROJECT):
        """Start `codex exec` in a process group of its own, after the words of `under`."""
        return subprocess.Popen(
            [*under, "codex", "exec", *options, prompt],
            cwd=folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            process_group=0,
        )

    def exec(self, prompt, *options, status=0, **how):
        process = self.start(prompt, *options, **how)
        out, err = process.communicate()
        assert process.returncode == status, (out + err).decode()
        return subprocess.CompletedProcess(process.args, status, out, err)

    def run(self, prompt, *options, **how):
        """Run one prompt without a terminal. Return the session's id."""
        self.exec(prompt, *options, **how)
        return self.session()

    def session(self):
        """The id of the session whose prompt the model met last."""
        about = [call.metadata for call in self._model.calls]
        return [each["session_id"] for each in about if each["thread_source"] == "user"][-1]

    def open(self, *options, under=()):
        return Session([*under, "codex", *options], self.environment)

    def app_server(self, command=("codex", "app-server")):
        return AppServer(command, self.environment)


class Session(Terminal):
    """An interactive session, ready for its first prompt."""

    def __init__(self, command, environment):
        super().__init__(command, PROJECT, environment)
        self.expect(" · ~/project")

    def leave(self):
        self.send("/quit")
        sandbox.wait_for(lambda: not self.is_open(), "the agent to exit")


class AppServer:
    """A JSON-RPC client. It accepts whatever it is asked, and keeps the lines it has received."""

    def __init__(self, command, environment):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(command, cwd=PROJECT, env=environment, **pipes)
        self.received = []
        self._ids = itertools.count(1)
        client = {"name": "test_client", "version": "1.0"}
        self.request("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        self._send(method="initialized")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.received += self.process.communicate()[0].splitlines(keepends=True)

    def request(self, method, **params):
        number = next(self._ids)
        self._send(id=number, method=method, params=params)
        answer = self._receive(lambda message: "method" not in message and message["id"] == number)
        assert "result" in answer, answer
        return answer["result"]

    def start_thread(self, **params):
        return self.request("thread/start", cwd=str(PROJECT), **params)["thread"]["id"]

    def turn(self, thread, prompt):
        """Run a prompt to its end. Return the turn's id."""
        content = [{"type": "text", "text": prompt}]
        turn = self.request("turn/start", threadId=thread, input=content)["turn"]["id"]
        self._receive(
            lambda message: (
                message.get("method") == "turn/completed"
                and message["params"]["turn"]["id"] == turn
            )
        )
        return turn

    def _send(self, **message):
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()

    def _receive(self, is_wanted):
        for line in self.process.stdout:
            self.received.append(line)
            message = json.loads(line)
            if is_wanted(message):
                return message
            if "method" in message and "id" in message:
                self._send(id=message["id"], result={"decision": "accept"})
        raise EOFError("the app-server has exited")
