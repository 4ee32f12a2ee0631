"""Read a request's query parameters. An empty one counts as absent, as forms send those."""

from collections.abc import Sequence
from typing import TypeVar, get_args

from starlette.requests import Request

from provevi.errors import WrongCall
from provevi.model.facts import Field, Kind
from provevi.model.search import Order, Query
from provevi.model.views import Filters

Word = TypeVar("Word", bound=str)

FILTERS = Filters.__struct_fields__
QUERY = ("q", *Query.__struct_fields__[1:])
MOST = 10**6


def allow(request: Request, *names: str) -> None:
    """Refuse the rest: a misspelt filter would otherwise give totals that look right."""
    if unknown := [name for name in request.query_params if name not in names]:
        known = f"Use {', '.join(names)}." if names else "It takes none."
        raise WrongCall(f"{unknown[0][:80]!r} isn't a parameter here. {known}")


def filters(request: Request) -> Filters:
    return Filters(**{name: request.query_params.get(name) or None for name in FILTERS})


def query(request: Request) -> Query:
    given = request.query_params
    return Query(
        given.get("q", ""),
        regex=flag(request, "regex"),
        kind=optional(request, "kind", get_args(Kind)),
        field=optional(request, "field", get_args(Field)),
        tool=given.get("tool") or None,
        error=flag(request, "error"),
        file=given.get("file") or None,
        order=choice(request, "order", get_args(Order), "relevance"),
    )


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
