"""Google Antigravity: its transcripts and hooks."""
