import re
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
README, MANUAL = ROOT / "README.md", sorted(ROOT.glob("docs/**/*.md"))


@cache
def parsed(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def links(page):
    for token in (child for block in parsed(page) for child in block.children or ()):
        url = urlsplit(token.attrs.get("href") or token.attrs.get("src") or "//")
        if not url.scheme and (url.path or url.fragment):
            target = (page.parent / unquote(url.path)).resolve() if url.path else page
            yield target, unquote(url.fragment)


def anchors(page):
    """As GitHub makes them."""
    tokens, found = parsed(page), []
    for at in (at for at, token in enumerate(tokens) if token.type == "heading_open"):
        title = "".join(child.content for child in tokens[at + 1].children)
        found.append(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-"))
    return {f"{a}-{n}" if (n := found[:at].count(a)) else a for at, a in enumerate(found)}


def test_every_relative_link_and_anchor_resolves():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in (README, ROOT / "CHANGELOG.md", *MANUAL)
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    reached = {README}
    while more := {to for page in reached for to, _ in links(page) if to in MANUAL} - reached:
        reached |= more
    assert set(MANUAL) - reached == set()


def test_every_source_file_that_a_page_names_exists():
    folders = (ROOT, ROOT / "src", ROOT / "src/provevi")
    missing = [
        f"{page.name}: {name}"
        for page in (README, *MANUAL)
        for name in re.findall(r"`(\w+/[\w/]+\.py)`", page.read_text())
        if not any((folder / name).exists() for folder in folders)
    ]
    assert missing == []
