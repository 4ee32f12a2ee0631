"""A real hub on loopback, and its callers."""

import socket
import threading
import time
from contextlib import contextmanager

import httpx
import uvicorn

from provevi.web.hub.address import Address
from provevi.web.hub.app import create_app
from tests.transcripts import MODEL, otlp_logs, usage

PEOPLE = {"dev1": (), "dev2": (), "lead": ("activity.read",), "root": ("admin",)}


class Team:
    def __init__(self, hub, app, port):
        self.hub, self.app, self.port, self.url = hub, app, port, f"http://127.0.0.1:{port}"
        self.http = httpx.Client(base_url=self.url, trust_env=False, verify=False, timeout=30)
        self.issued = {name: hub.members.add(name, given) for name, given in PEOPLE.items()}

    def member(self, name):
        return self.hub.members.named(name)

    def bearer(self, name):
        return bearing(self.issued[name].token)

    def cookie(self, name):
        """Return the headers of the member's browser."""
        response = self.http.post("/sign-in", data={"token": self.issued[name].token})
        assert response.status_code == 303
        self.http.cookies.clear()
        return {"Cookie": response.headers["set-cookie"].partition(";")[0], "Origin": self.url}

    def get(self, name, path, **options):
        return self.http.get(path, headers=self.bearer(name), **options)

    def send(self, name, path, body=None, method="POST"):
        return self.http.request(method, path, headers=self.bearer(name), json=body)

    def work(self, name, *args, **options):
        headers = bearing(self.issued[name].otlp_token)
        response = self.http.post("/v1/logs", headers=headers, json=turn(*args, **options))
        assert response.status_code == 200, response.text

    def sessions(self, name):
        found = self.get(name, f"/members/{name}/api/sessions").json()["sessions"]
        return {each["id"]: each for each in found}

    def reads(self, name):
        found = self.get(name, f"/members/{name}/api/accesses").json()["accesses"]
        return [(each["by"], each["what"]) for each in found[::-1] if each["act"] == "read"]


def turn(text, session="s1", output=7, **options):
    """One prompt and its model call, as Claude Code's telemetry."""
    prompt = {"event.name": "user_prompt", "prompt": text, "prompt.id": f"prompt-of-{session}"}
    call = {"event.name": "api_request", "model": MODEL, "request_id": f"req_{session}"}
    return otlp_logs(prompt, call | usage(output=output), session=session, **options)


def bearing(token):
    return {"Authorization": f"Bearer {token}"}


@contextmanager
def serving(hub, **options):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port = listener.getsockname()[1]
        app = create_app(hub, Address(port), **options)
        settings = uvicorn.Config(app, ws="none", log_config=None, timeout_graceful_shutdown=1)
        server = uvicorn.Server(settings)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        team = Team(hub, app, port)
        try:
            team.http.get("/healthz")
            yield team
        finally:
            team.http.close()
            server.should_exit = True
            thread.join(20)


def eventually(question):
    deadline = time.monotonic() + 30
    while not (answer := question()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return answer
