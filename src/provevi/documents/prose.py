"""Turn recorded Markdown into HTML that can't run or fetch anything."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup

from provevi import limits
from provevi.documents import highlighting
from provevi.documents.labels import visible

_OUTSIDE = re.compile(r"https?://|mailto:", re.IGNORECASE)


def render(text: str) -> Markup:
    text = visible(text)
    if _is_costly(text):
        return Markup('<p class="plain">{}</p>').format(text)
    return Markup(_parser().render(text, {}))


def _is_costly(text: str) -> bool:
    if len(text) > limits.PROSE_CHARACTERS or text.count("[") > limits.PROSE_BRACKETS:
        return True
    blocks = (block.split("\n") for block in text.split("\n\n") if "|" in block)
    return (
        sum(len(rows) * max(row.count("|") for row in rows) for rows in blocks) > limits.PROSE_CELLS
    )


class _Renderer(RendererHTML):
    def link_open(self, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
        """A link to a path would lead into the server that shows it."""
        target = str(tokens[at].attrGet("href"))
        if not _OUTSIDE.match(target):
            return str(Markup('<a class="path" title="{}">').format(target))
        return str(Markup('<a href="{0}" title="{0}" rel="noreferrer nofollow">').format(target))

    def image(self, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
        source, words = str(tokens[at].attrGet("src"))[:200], tokens[at].content
        return str(Markup('<span class="image">Image: {} ({})</span>').format(words, source))

    def fence(self, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
        language = next(iter(tokens[at].info.split()), "")
        code = highlighting.block(tokens[at].content.removesuffix("\n"), language)
        return f"<pre><code>{code}</code></pre>"

    def heading_open(self, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
        """A reply's headings are no part of the page's own outline."""
        return f'<p class="title {tokens[at].tag}">'

    def heading_close(self, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
        return "</p>"

    def th_open(self, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
        """The policy forbids the inline style that would align it."""
        side = str(tokens[at].attrGet("style") or "").removeprefix("text-align:")
        return f'<{tokens[at].tag} class="{side}">' if side else f"<{tokens[at].tag}>"

    td_open = th_open


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}, renderer_cls=_Renderer)
    # A reference hides its line, and can repeat a long address many times.
    return parser.enable(["table", "strikethrough"]).disable("reference")
