"""Claude Code: its transcripts, hooks, telemetry, raw bodies and settings."""
