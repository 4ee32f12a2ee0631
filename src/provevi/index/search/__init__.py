"""Find texts by their words."""
