"""Those who call a hub under load: members who play tapes, and a lead who watches."""

import http.client
import itertools
import json
import time
from collections import defaultdict
from datetime import UTC, datetime
from urllib.parse import urlencode

import msgspec

from benchmarks.meters import shell, timed
from benchmarks.working import AGENT
from provevi.model.presence import Heartbeat
from provevi.model.views import LiveSession
from provevi.sync.wire import MEDIA_TYPE
from tests.live.sandbox import HOME, wait_for
from tests.transcripts import hook

PATIENCE_SECONDS = 120
BEAT_SECONDS = 4  # With ten agents, some state changes about this often.
PAGE_PAUSE_SECONDS = 0.2
TURN_PAUSE_SECONDS = 1
POLL_SECONDS = 0.1
WATCHED = "watched"  # The member who has a real recorder.


class Caller:
    """On `http.client`, as a request by httpx would cost a good part of what the hub's does."""

    def __init__(self, hub, token):
        self.token, self.refusals = token, 0
        self._line = http.client.HTTPConnection("127.0.0.1", hub.port, timeout=PATIENCE_SECONDS)

    def open(self, path, body=None, media="application/json"):
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": media}
        while True:
            self._line.request("POST" if body else "GET", path, body, headers)
            answer = self._line.getresponse()
            if answer.status < 400:
                return answer
            words = answer.read()
            if answer.status not in (429, 503) or self.refusals > PATIENCE_SECONDS:
                raise RuntimeError(f"{path}: {answer.status} {words[:300]}")
            self.refusals += 1
            time.sleep(int(answer.getheader("Retry-After", 1)))

    def hang_up(self):
        self._line.close()

    def ask(self, *request):
        return self.open(*request).read()

    def json(self, path):
        return json.loads(self.ask(path))


class Member:
    def __init__(self, hub, name, tape):
        self.name, self.tape, token = name, tape, hub.add(name)
        self.batches, self._beats = Caller(hub, token), Caller(hub, token)

    def play(self, batches, start=None):
        """Return each batch's seconds from when it was due. With no `start`, none waits."""
        delays = []
        for batch in batches:
            due = start + batch.due if start else time.monotonic()
            time.sleep(max(0, due - time.monotonic()))
            self.batches.ask("/sync/entries", batch.data, MEDIA_TYPE)
            delays.append(time.monotonic() - due)
        return delays

    def beat(self, first_seconds, done):
        for number in itertools.count():
            if done.wait(BEAT_SECONDS if number else first_seconds * BEAT_SECONDS):
                return
            states = ["working"] * len(self.tape.sessions)
            states[number % len(states)] = "idle"
            live = [
                LiveSession(session, AGENT, state, "/code/app", None, datetime.now(UTC))
                for session, state in zip(self.tape.sessions, states, strict=True)
            ]
            self._beats.ask("/sync/presence", msgspec.json.encode(Heartbeat("machine", live)))


class Lead:
    """`waits` has the milliseconds of each thing that they did."""

    def __init__(self, hub):
        self._hub, self._token = hub, hub.add("lead", "activity.read")
        self.waits = defaultdict(list)

    def caller(self):
        return Caller(self._hub, self._token)

    def browse(self, paths, done):
        caller, form = self.caller(), urlencode({"token": self._token})
        requests = {"Sign-in": ("/sign-in", form, "application/x-www-form-urlencoded")}
        requests |= {label: (path,) for label, path in paths.items()}
        for number, (label, request) in enumerate(itertools.cycle(requests.items())):
            if done.wait(PAGE_PAUSE_SECONDS) and number >= len(requests):
                return
            self.waits[label].append(timed(caller.ask, *request))

    def follow(self, done):
        """Real hooks start and end turns. As on the board, an event prompts each look."""
        hooks = json.loads((HOME / ".claude/settings.json").read_text())["hooks"]
        command, caller = hooks["Stop"][0]["hooks"][0]["command"], self.caller()

        def change(event, state, **fields):
            with self.caller().open("/events") as events:
                start = time.monotonic()
                shell(command, hook(event, WATCHED, **fields))
                for line in events:
                    if line.startswith(b"event: changed") and _state(caller) == state:
                        break
                    if time.monotonic() > start + PATIENCE_SECONDS:
                        raise TimeoutError(f"The board never showed {state}.")
            self.waits["presence"].append(1000 * (time.monotonic() - start))
            return start

        while True:
            word = f"zqlive{time.time_ns()}"
            start = change("UserPromptSubmit", "working", prompt=word, prompt_id=word)
            path = f"/members/{WATCHED}/api/search?q={word}"
            wait_for(lambda at=path: caller.json(at)["hits"], word, PATIENCE_SECONDS, POLL_SECONDS)
            self.waits["found"].append(1000 * (time.monotonic() - start))
            time.sleep(TURN_PAUSE_SECONDS)
            change("Stop", "idle", prompt_id=word)
            if done.wait(TURN_PAUSE_SECONDS):
                return


def _state(caller):
    members = caller.json("/api/members")["members"]
    return next(each["state"] for each in members if each["name"] == WATCHED)
