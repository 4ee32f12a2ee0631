"""Any program whose spans follow the OpenTelemetry GenAI conventions."""
