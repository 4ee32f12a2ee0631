"""Spans, log records and metrics as they were received."""
