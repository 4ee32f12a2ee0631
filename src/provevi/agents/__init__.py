"""One adapter for each agent, holding all that is particular to it."""
