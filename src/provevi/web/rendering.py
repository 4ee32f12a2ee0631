"""Fill in the templates."""

from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode

from provevi.model import facts, wording
from provevi.web import excerpts

if TYPE_CHECKING:
    from jinja2 import Environment


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


def link(*segments: str, **query: object) -> str:
    """Return an address on this server, whatever the segments hold."""
    path = "/" + "/".join(quote(segment, safe="") for segment in segments)
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given else path


@cache
def _environment() -> "Environment":
    import jinja2  # Only now: a recorder whose pages nobody opens stays small.

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("provevi.web"),
        autoescape=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # A subclass of `str` is markup that a macro has made.
        finalize=lambda value: excerpts.visible(value) if type(value) is str else value,
    )
    environment.globals.update(
        wording=wording,
        zip=zip,
        link=link,
        excerpt=excerpts.excerpt,
        PROMPT=facts.PROMPT,
        DECIDED_MS=facts.DECIDED_MS,
    )
    return environment
