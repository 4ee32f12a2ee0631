"""An interactive program in tmux, and a person's hands and eyes."""

import shlex
import subprocess
import time

from tests.live import sandbox

# A key that follows another at once reads as part of a paste or an escape sequence.
KEY_SECONDS = 0.5


class Terminal:
    def __init__(self, command, folder, environment):
        assert sandbox.is_inside()
        size = ["-x", "120", "-y", "50"]
        start = ["tmux", "-f", "/dev/null", "new-session", "-d", *size, "-P", "-F", "#{pane_pid}"]
        started = subprocess.check_output(
            [*start, f"exec {shlex.join(command)}"], cwd=folder, env=environment
        )
        self.pid = int(started)

    def screen(self):
        return subprocess.check_output(["tmux", "capture-pane", "-p"], text=True)

    def expect(self, words):
        try:
            sandbox.wait_for(lambda: words in self.screen(), repr(words))
        except TimeoutError as error:
            error.add_note(self.screen())
            raise

    def press(self, key):
        time.sleep(KEY_SECONDS)
        subprocess.run(["tmux", "send-keys", key], check=True)

    def send(self, words):
        subprocess.run(["tmux", "send-keys", "-l", words], check=True)
        self.expect(words)
        self.press("Enter")

    def is_open(self):
        return not subprocess.run(["tmux", "has-session"], capture_output=True).returncode
