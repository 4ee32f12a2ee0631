"""The move of a hub from its folder into a cluster."""
