"""The background process that records hooks, files and telemetry as they come."""
