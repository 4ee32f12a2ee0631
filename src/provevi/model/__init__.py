"""The shared vocabulary. Records become facts, facts become activities, and views show them."""
