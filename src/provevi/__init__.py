"""A flight recorder for coding agents. Start with `provevi.open()`: docs/reference/python.md."""

TYPE_CHECKING = False  # Every hook imports this file, and `typing` would slow it down.
if TYPE_CHECKING:
    from provevi.errors import NotFound, ProveviError, WrongCall
    from provevi.history import History, open

__version__ = "0.1.0"
__all__ = ["History", "NotFound", "ProveviError", "WrongCall", "open"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'provevi' has no attribute {name!r}")
        from provevi import errors, history

        return getattr(errors, name, None) or getattr(history, name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
