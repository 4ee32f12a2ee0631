"""Claude Code's `stream-json`, and the SDKs' messages."""
