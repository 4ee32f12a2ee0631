"""Render the API's answers for a terminal."""
