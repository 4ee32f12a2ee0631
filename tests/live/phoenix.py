"""A real Phoenix on the sandbox's loopback, asked through its own API."""

import os
import subprocess
from contextlib import suppress

import httpx

from benchmarks import peers
from tests.live import sandbox

PROGRAM = peers.folder("arize-phoenix") / "bin/phoenix"
URL = "http://127.0.0.1:6006"
SETTINGS = {
    "PHOENIX_HOST": "127.0.0.1",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
    "PHOENIX_ENABLE_MCP_SERVER": "false",
}
START_SECONDS = 120
SESSIONS = """{projects {edges {node {sessions(first: 100) {edges {node {
    sessionId tokenUsage {prompt completion}
}}}}}}}"""


class Phoenix:
    """Its database is in the sandbox's home, so it outlasts a stop."""

    def __init__(self):
        assert sandbox.is_inside()
        assert PROGRAM.exists(), "Phoenix isn't installed. Run `make test-agents`."
        self._log = sandbox.HOME / "phoenix.log"
        self._client = httpx.Client(base_url=URL, trust_env=False, timeout=60)

    def start(self):
        with self._log.open("a") as log:
            self._process = subprocess.Popen(
                [PROGRAM, "serve"],
                cwd=sandbox.HOME,
                env=os.environ | SETTINGS,
                stdout=log,
                stderr=log,
            )

    def wait_until_ready(self):
        sandbox.wait_for(self._answers, "Phoenix to start", START_SECONDS)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def count(self):
        """How many spans it has stored. It answers a request before it stores them."""
        projects = self.query("{projects {edges {node {recordCount}}}}")["projects"]
        return sum(project["recordCount"] for project in _nodes(projects))

    def spans(self):
        return self._client.get("/v1/projects/default/spans?limit=1000").json()["data"]

    def tokens_by_session(self):
        (project,) = _nodes(self.query(SESSIONS)["projects"])
        return {each["sessionId"]: each["tokenUsage"] for each in _nodes(project["sessions"])}

    def query(self, text):
        answer = self._client.post("/graphql", json={"query": text}).json()
        assert "errors" not in answer, answer
        return answer["data"]

    def _answers(self):
        assert self._process.poll() is None, self._log.read_text()
        with suppress(httpx.TransportError):
            return self._client.get("/healthz").is_success


def _nodes(connection):
    return [edge["node"] for edge in connection["edges"]]
