"""Activities as OpenTelemetry spans."""
