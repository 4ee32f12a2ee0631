"""A member's machine: an agent that writes files, and a real recorder that syncs them."""

import os
import subprocess

from provevi.api.importing import import_files
from provevi.api.store import Store
from provevi.home import Home
from tests.faults.hub_process import PROVEVI, kill
from tests.transcripts import Transcript, encode


class Machine:
    """`sessions` has all that its agent wrote, and `erased` the sessions and words to be gone."""

    def __init__(self, folder, member, name):
        self.member, self.name, self.home = member, name, Home(folder / "store")
        self.sessions, self.erased = {}, set()
        self._folder, self._project = folder, folder / ".claude/projects/-code-app"
        self._project.mkdir(parents=True)
        self.recorder = None

    def start(self):
        self.recorder = self.spawn("serve")

    def kill(self, children_too=True):
        kill(self.recorder, children_too)

    def spawn(self, *words):
        own = {"HOME": str(self._folder), "PROVEVI_HOME": str(self.home.path)}
        with (self._folder / "output").open("ab") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            return subprocess.Popen([*PROVEVI, *words], env=os.environ | own, **streams)

    def output(self):
        return (self._folder / "output").read_text()

    def work(self, topic, prompt, output):
        """Other members' machines have the same name, and so the same ids."""
        name = f"{self.name}-{topic}"
        session = self.sessions.setdefault(name, Transcript(name)).turn(prompt, output)
        with (self._project / f"{name}.jsonl").open("ab") as file:
            file.write(encode(session.lines)[file.tell() :])
        return name

    def record_now(self):
        with Store(self.home) as store:
            import_files(store, [self._project])

    def order_to_erase(self, session=None, word=None):
        """Return the command's words."""
        self.erased.add(session or word)
        (file := self._folder / "leaked").write_text(word or "")
        what = ("--session", session) if session else ("--matching-file", str(file))
        return "erase", *what, "--reason", "a test", "--yes"
