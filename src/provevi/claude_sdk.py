"""The public name of the wrapper for the Python Claude Agent SDK; see docs/record/streams.md."""

from provevi.agents.claude_code.sdk import ClaudeSDKClient, Recorder, query

__all__ = ["ClaudeSDKClient", "Recorder", "query"]
