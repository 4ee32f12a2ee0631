"""Compare the routes with one another, with the agent's own counts, and with what was set up."""
