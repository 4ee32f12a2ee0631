"""What a model saw at one call."""

from provevi.api.context.query import context

__all__ = ["context"]
