"""Requests that come by OTLP."""
