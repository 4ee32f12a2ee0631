"""The team hub: one store for each member, behind tokens and permissions."""
