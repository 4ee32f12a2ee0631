"""From a file, a line or a commit to the session, prompt and tool call behind it."""

from provevi.api.blame.query import blame

__all__ = ["blame"]
