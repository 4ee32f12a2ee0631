"""Bodies that Claude Code sends inside log events."""
