"""Read a request's query parameters. An empty one counts as absent, as forms send those."""

from collections.abc import Sequence
from typing import TypeVar

from starlette.requests import Request

from provevi.errors import WrongCall
from provevi.model.views import Filters

Word = TypeVar("Word", bound=str)

FILTERS = Filters.__struct_fields__
MOST = 10**6


def allow(request: Request, *names: str) -> None:
    """Refuse the rest: a misspelt filter would otherwise give totals that look right."""
    if unknown := [name for name in request.query_params if name not in names]:
        raise WrongCall(f"{unknown[0][:80]!r} isn't a parameter here. Use {', '.join(names)}.")


def filters(request: Request) -> Filters:
    return Filters(**{name: request.query_params.get(name) or None for name in FILTERS})


def number(request: Request, name: str, default: int, least: int = 1) -> int:
    text = request.query_params.get(name) or str(default)
    if not (text.isdecimal() and len(text) < 10 and least <= int(text) <= MOST):
        raise WrongCall(f"`{name}` must be a whole number from {least} to {MOST}.")
    return int(text)


def choice(request: Request, name: str, choices: Sequence[Word], default: Word) -> Word:
    text = request.query_params.get(name) or default
    if text not in choices:
        raise WrongCall(f"`{name}` must be one of {', '.join(choices)}.")
    return choices[choices.index(text)]


def optional(request: Request, name: str, choices: Sequence[Word]) -> Word | None:
    return choice(request, name, choices, choices[0]) if request.query_params.get(name) else None


def amount(request: Request, name: str) -> float | None:
    try:
        return float(text) if (text := request.query_params.get(name)) else None
    except ValueError:
        raise WrongCall(f"`{name}` must be a number.") from None


def flag(request: Request, name: str) -> bool:
    return choice(request, name, ("true", "false", "1", "0"), "false") in ("true", "1")
