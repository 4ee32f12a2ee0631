"""`provevi run`: record one command, with a receiver of its own."""
