"""Errors that a person can act on. Each message says what happened and what to do next."""


class ProveviError(Exception):
    """The work failed. The command line prints the message and exits with 1."""


class WrongCall(ProveviError):
    """The request itself is wrong. The command line exits with 2, and HTTP answers 400."""


class Ambiguous(WrongCall):
    """Several sessions fit a name. Each of `choices` names just one of them."""

    choices: tuple[str, ...] = ()


class NotFound(ProveviError):
    """Nothing in the store has that name. HTTP answers 404."""


class TooLarge(ProveviError):
    """The input is past a stated limit. HTTP answers 413."""


class Unavailable(ProveviError):
    """The database or the bucket can't be used just now, which says nothing of the record."""


class Unreadable(ProveviError):
    """A record can't be understood. It stays in the ledger, and is reported."""


class UnknownRecord(Unreadable):
    """A record is well formed, but of a type that this version doesn't know."""
