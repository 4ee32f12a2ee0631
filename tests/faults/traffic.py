"""Agents for the fault run, and the books on what they sent. All of that has a mark."""

import http.client
import json
import os
import random
import subprocess
from collections import Counter, deque
from datetime import UTC, datetime, timedelta
from itertools import count

from provevi.model.plans import STRICT_FLAG
from tests.transcripts import MODEL, Transcript, encode, hook, otlp_logs, tool_use, usage

WORDS = [f"{a}{b}{c}" for a in "bdfgklmn" for b in ("ar", "el", "is", "on") for c in ("ta", "ve")]


class Session:
    """All that it does follows from its name, which holds the seed."""

    def __init__(self, name, number, folder):
        self.name, self.path, self.rng = name, folder / f"{name}.jsonl", random.Random(name)
        self.transcript, self.is_erased = Transcript(name), False
        self.acknowledged, self.unanswered = set(), set()  # Marks.
        self.tools = []
        self.calls = []  # Each model call's output tokens, which no other call has.
        self._numbers = count(number * 10_000)

    def mark(self, route):
        return f"mark.{route}.{next(self._numbers)}."

    def text(self, secret):
        words = self.rng.choices(WORDS, k=self.rng.choice([5, 50, 500]))
        return " ".join([*words, secret, "end."])

    def write(self, how, *arguments, at=None, **fields):
        if at:
            self.transcript.clock = at - timedelta(seconds=1)
        line = getattr(self.transcript, how)(*arguments, **fields, mark=self.mark("line"))
        with self.path.open("ab") as file:
            file.write(encode([line]))
        self.acknowledged.add(line["mark"])
        return line

    def reply(self, block, at=None):
        self.calls.append(tokens := next(self._numbers))
        line = self.write("reply", block, used=usage(output=tokens), at=at)
        event = {"event.name": "api_request", "model": MODEL, "request_id": line["requestId"]}
        return event | {"input_tokens": 10, "output_tokens": tokens}

    def new_tool(self):
        self.tools.append(f"toolu_{next(self._numbers)}")
        return self.tools[-1]


class Traffic:
    def __init__(self, rig, seed):
        self.rig, self.seed, self.sessions = rig, seed, []
        self.secret = ""  # What the agents are leaking.
        self.erased_secrets = set()
        self.hook_command = None  # If set, hooks run through a shell.
        self._unsent = deque()

    def counts(self):
        return Counter(mark.split(".")[1] for each in self.sessions for mark in each.acknowledged)

    def agent(self):
        session = self._session(self.rig.folder / ".claude/projects/-code-app")
        self.hook(session, "SessionStart", source="startup")
        return session

    def history(self, turns, days_ago=3, secret=""):
        """Write a session where no recorder looks."""
        session = self._session(self.rig.folder / "history/-code-app")
        session.transcript.clock = self._now() - timedelta(days=days_ago)
        for _ in range(turns):
            session.write("prompt", session.text(secret))
            session.reply(tool_use(tool := session.new_tool()))
            session.write("result", tool, session.text(secret))
            session.reply("Done.")
        return session

    def turn(self, session):
        prompt, output, now = session.text(self.secret), session.text(self.secret), self._now
        prompt_id, tool = session.write("prompt", prompt, at=now())["promptId"], session.new_tool()
        self.hook(session, "UserPromptSubmit", prompt_id=prompt_id, prompt=prompt)
        self.request(session, session.reply(tool_use(tool), now()))
        call = {"prompt_id": prompt_id, "tool_name": "Bash", "tool_use_id": tool}
        self.hook(session, "PostToolUse", **call, tool_response={"stdout": output})
        session.write("result", tool, output, at=now())
        self.request(session, session.reply("Done.", now()) | {"note": self.secret})
        self.hook(session, "Stop", prompt_id=prompt_id)

    def hook(self, session, event, **fields):
        """A strict hook says whether its event is on disk. A usual one has to get it there."""
        rig, mark = self.rig, session.mark("hook")
        payload = hook(event, session.name, **fields, mark=mark)
        if self.hook_command:
            subprocess.run(self.hook_command, input=payload, shell=True, env=rig.environment)
            is_taken = True
        else:
            words = rig.home.path, "claude-code", os.getpid(), "", STRICT_FLAG
            client = rig.start("provevi.capture.hook_client", *words, stdin=payload)
            is_taken = client.wait(with_workers=False).output == "1"
        (session.acknowledged if is_taken else session.unanswered).add(mark)

    def request(self, session, event):
        session.unanswered.add(mark := session.mark("request"))
        logs = otlp_logs(event | {"mark": mark}, session=session.name, at=self._now())
        self._unsent.append((session, mark, json.dumps(logs)))
        self.send()

    def send(self):
        """Repeat each request until it is taken, as an exporter does. Return whether all are."""
        while True:
            try:
                session, mark, body = item = self._unsent.popleft()
            except IndexError:
                return True
            if not self._post(body):
                self._unsent.appendleft(item)
                return False
            session.acknowledged.add(mark)
            session.unanswered.remove(mark)

    def _post(self, body):
        connection = http.client.HTTPConnection("127.0.0.1", self.rig.port, timeout=60)
        headers = {"Authorization": f"Bearer {self.rig.token}", "Content-Type": "application/json"}
        try:
            connection.request("POST", "/v1/logs", body, headers)
            status = connection.getresponse().status
        except (OSError, http.client.HTTPException):
            return False
        finally:
            connection.close()
        assert status in (200, 503), f"{status} would make an exporter drop its request"
        return status == 200

    def _session(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        number = len(self.sessions) + 1
        self.sessions.append(Session(f"s{number}-{self.seed}", number, folder))
        return self.sessions[-1]

    def _now(self):
        return datetime.fromtimestamp(self.rig.now(), UTC)
