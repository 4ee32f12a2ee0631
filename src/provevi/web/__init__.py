"""HTTP on loopback: the OTLP receiver, the JSON API and the web view."""
