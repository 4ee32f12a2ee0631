"""What following a session adds to its activities."""

REPLACES = "replaces"  # A detail: the id that it had before two routes' records of it were joined.
