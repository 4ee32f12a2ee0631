"""What `record` needs from an agent to take its JSON stream apart."""


class Splitter:
    """Sorts the lines of one stream into records."""
