"""The model calls of a session, and the records around each."""
