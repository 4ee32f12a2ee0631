"""The `provevi` command, as a user in the sandbox runs it."""

import glob
import json
import os
import subprocess

from tests.live import sandbox


class Provevi:
    def __init__(self, store=sandbox.STORE):
        assert sandbox.is_inside()
        self.store = store

    def run(self, *words):
        environment = os.environ | {"PROVEVI_HOME": str(self.store)}
        done = subprocess.run(
            ["provevi", *words], cwd=sandbox.HOME, env=environment, capture_output=True
        )
        assert done.returncode == 0, (done.stdout + done.stderr).decode()
        return done.stdout

    def ask(self, *words):
        return json.loads(self.run(*words, "--json"))

    def totals(self):
        return self.ask("usage")["totals"]

    def activities(self, session, kind=None):
        found = self.ask("show", session)["activities"]
        return [activity for activity in found if kind in (None, activity["kind"])]

    def state(self, session):
        """None unless the session is live."""
        states = {live["id"]: live["state"] for live in self.ask("status")["sessions"]}
        return states.get(session)

    def wait_for_state(self, session, state):
        sandbox.wait_for(lambda: self.state(session) == state, f"the session to be {state}")

    def hooks(self):
        """Return the recorded hook payloads."""
        lines = self.run("log", "--raw").splitlines()
        records = (json.loads(line) for line in lines if b'"hook_event_name":' in line)
        return [record for record in records if "hook_event_name" in record]

    def files(self, pattern="**/*"):
        """`Path.glob` raises if the recorder deletes a folder under it."""
        names = glob.glob(pattern, root_dir=self.store, recursive=True, include_hidden=True)
        return [path for name in names if (path := self.store / name).is_file()]

    def wait_for_empty_inbox(self):
        sandbox.wait_for(lambda: not self.files("inbox/**/*"), "the inbox to be emptied")

    def holders_of(self, text):
        """Name what holds a text: the store's files, and its records once they are unpacked."""
        contents = {"log --raw": self.run("log", "--raw")}
        self.run("stop")  # So that no file comes or goes meanwhile.
        contents |= {str(path): path.read_bytes() for path in self.files()}
        # The search index folds case.
        return [name for name, data in contents.items() if text.lower().encode() in data.lower()]
