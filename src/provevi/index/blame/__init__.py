"""The calls that changed files, and where their lines are now."""
