"""Destroy content, and keep the proofs. A plan says what would go, and changes nothing."""
