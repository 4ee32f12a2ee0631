import os
import subprocess
from datetime import timedelta

import pytest

from provevi.api.blame import blame
from tests import feed
from tests.transcripts import START, Transcript, tool_use


class Project:
    """A repository, and Claude Code sessions that work in it. All share one clock."""

    def __init__(self, store, folder):
        self.store, self.folder, self.records = store, folder / "app", folder / "records"
        self.folder.mkdir()
        self.clock, self.sessions = START, {}
        self.git("init", "-q", "-b", "main")

    def git(self, *words):
        self.clock += timedelta(seconds=1)
        who = {"NAME": "A person", "EMAIL": "person@example.com", "DATE": self.clock.isoformat()}
        names = {f"GIT_{role}_{k}": v for role in ("AUTHOR", "COMMITTER") for k, v in who.items()}
        done = subprocess.run(
            ["git", *words], cwd=self.folder, env=os.environ | names, capture_output=True, text=True
        )
        assert not done.returncode, done.stderr
        return done.stdout

    def commit(self, message="Save"):
        self.clock += timedelta(seconds=5)
        self.git("add", "-A")
        self.git("commit", "-qm", message)
        return self.git("rev-parse", "HEAD").strip()

    def put(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())

    def call(self, prompt, tool, output="Done.", session="s1", cwd=None, end=(), **arguments):
        """`output` may be a function, which runs during the call."""
        log = self.sessions.setdefault(session, Transcript(session, str(cwd or self.folder)))
        log.clock = self.clock
        log.prompt(prompt)
        call = f"toolu_{session}_{len(log.lines)}"
        log.reply(tool_use(call, tool, **arguments))
        self.clock = log.clock
        output = output() if callable(output) else output
        log.clock = self.clock
        log.result(call, output, **dict(end))
        self.clock = log.clock
        feed.files(self.store, self.records, log)

    def edit(self, prompt, name, old, new, **how):
        path = self.folder / name
        path.write_text(path.read_text().replace(old, new))
        self.call(prompt, "Edit", file_path=str(path), old_string=old, new_string=new, **how)

    def write(self, prompt, name, text, **how):
        self.put(name, text)
        self.call(prompt, "Write", file_path=str(self.folder / name), content=text, **how)

    def blame(self, *words, **options):
        return blame(self.store, *words, **{"repository": self.folder, **options})

    def who(self, *words, **options):
        return [(each.prompt, each.confidence) for each in self.blame(*words, **options).matches]

    def authors(self, name):
        """The prompt of the best match for each line."""
        lines = range(1, self.blame(name).lines + 1)
        return [next((prompt for prompt, _ in self.who(name, line)), None) for line in lines]


@pytest.fixture
def project(store, tmp_path):
    return Project(store, tmp_path)
