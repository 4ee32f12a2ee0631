"""The tamper-evident record. It stores opaque bodies, and knows nothing of agents or JSON."""
