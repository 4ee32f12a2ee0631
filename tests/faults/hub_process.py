"""A hub in processes of its own, on loopback."""

import json
import os
import subprocess
import sys
from contextlib import suppress

import httpx
import psutil

from provevi.api.membership import Choice, Membership
from provevi.api.store import Store
from provevi.sync import joining

PROVEVI = (sys.executable, "-m", "provevi")


def family(process):
    """Finding the children takes longer than some of the moments that a kill is meant for."""
    if process.poll() is not None:
        return []
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def strike(processes):
    for each in processes:
        with suppress(psutil.NoSuchProcess):
            each.kill()


def kill(process, children_too=True):
    strike(family(process)[: None if children_too else 1])
    process.wait()


class HubProcess:
    """After a kill, it starts again on the same port."""

    def __init__(self, folder, variables=(), options=()):
        self.options = options
        self.folder, self.port, self.admin_token = folder, 0, None
        self._environment = os.environ | {"PROVEVI_HOME": str(folder)} | dict(variables)
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()

    def start(self):
        self.process = subprocess.Popen(
            [*PROVEVI, "hub", "serve", "--json", "--port", str(self.port), *self.options],
            stdout=subprocess.PIPE,
            env=self._environment,
        )
        told = b""
        for line in self.process.stdout:
            with suppress(ValueError):
                announced = json.loads(told := told + line)
                break
        else:
            raise RuntimeError(f"The hub didn't start: exit {self.process.wait()}")
        self.url, self.admin_token = announced["url"], self.admin_token or announced["token"]
        self.port = int(self.url.rpartition(":")[2])

    def kill(self, workers_too=True):
        """Workers that are spared finish their job, and then end by themselves."""
        kill(self.process, workers_too)
        self.process.stdout.close()

    def add(self, name, *permissions):
        """Return the new member's token."""
        answer = httpx.post(
            f"{self.url}/api/admin/members",
            json={"name": name, "permissions": permissions},
            headers={"Authorization": f"Bearer {self.admin_token}"},
            trust_env=False,
            timeout=60,
        )
        return answer.raise_for_status().json()["token"]

    def admit(self, home, token, url=None):
        """Have a machine join, and share everything."""
        joined = Membership(url=url or self.url, token=token, choice=Choice(None, 0))
        Store(home).close()
        joining.join(home, joined)
        return joined

    def command(self, *words):
        words = [*PROVEVI, "hub", *words]
        return subprocess.run(words, capture_output=True, env=self._environment)
