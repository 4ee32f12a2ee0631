"""Helpers for tests that run the hook client and the recorder as real processes."""

import subprocess
import time

from provevi.agents import registry
from provevi.api import recording
from provevi.capture import daemon


def hook_command(home):
    return recording.wiring(home, registry.find("claude-code"), 1, "").hook_command


def start_hook(command, payload):
    """Run a hook as an agent does: through a shell, with the payload on stdin."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = subprocess.Popen(command, shell=True, **pipes)
    try:
        with process.stdin:
            process.stdin.write(payload)
    except BrokenPipeError:
        pass  # The program is gone.
    process.stdin = None
    return process


def finish_hook(process):
    assert (*process.communicate(timeout=60), process.returncode) == (b"", b"", 0)


def fire(home, payload):
    finish_hook(start_hook(hook_command(home), payload))


def eventually(condition, pause=0.02):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return result


def recorder(home, other_than=None):
    """Wait for a recorder that is ready."""
    return eventually(
        lambda: (found := daemon.find(home)) and found.ready and found != other_than and found
    )
