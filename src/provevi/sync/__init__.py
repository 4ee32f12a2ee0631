"""A machine's side of the hub: join one, and keep it level with the ledger."""
