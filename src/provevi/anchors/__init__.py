"""Keep checkpoints where the store's key can't reach: with a witness, an authority or a folder."""
