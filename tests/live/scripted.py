"""What the stand-ins for the providers' APIs share."""

import json
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ScriptedModel(ThreadingHTTPServer):
    """Answers each request with the next reply scripted for the newest known prompt in it."""

    def __init__(self, handler, path=""):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}{path}"
        self._scripts = {}
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def script(self, prompt, *replies):
        self._scripts[prompt] = deque(replies)
        return prompt


class QuietHandler(BaseHTTPRequestHandler):
    def body(self):
        return self.rfile.read(int(self.headers["content-length"]))

    def begin_events(self, status):
        """End the headers. Return whether events are to follow, and not a scripted failure."""
        if status == 200:
            self.send_header("content-type", "text/event-stream")
        self.end_headers()
        if status != 200:
            self.wfile.write(json.dumps({"error": {"message": "Scripted failure."}}).encode())
        return status == 200

    def log_message(self, *_):
        pass
