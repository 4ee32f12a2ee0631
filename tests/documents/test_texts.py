import re
from html import unescape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from provevi.documents import bodies, diffs, highlighting, labels, markdown_text, prose
from provevi.model.edits import Edit
from provevi.model.views import Activity

PIECES = [
    *("`", "``", "```", "````", "~~~", "\n", "\n\n", "\r", "    ", "\t", " ", "a", "\\", "|", "!"),
    *("> ", "- ", "1. ", "# ", "[a]", "[a]: ", "(http://a.example)", "[", "]", "(", ")", "&lt;"),
    *("<b>", "<!--", "![a](http://a.example)", "`<b>`", "a|b\n-|-\n", "http://a", "[x] ", "\xa0"),
]
markdown = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
sides = st.lists(st.sampled_from(["a", "b", "a b", "a c", "<"]), max_size=12)

TRUSTING = MarkdownIt("commonmark").enable("table")


def text_of(html):
    return unescape(re.sub("<[^>]*>", "", str(html)))


@settings(max_examples=600)
@given(markdown)
def test_a_trusting_renderer_finds_no_html_image_or_open_fence(text):
    shown = markdown_text.prose(text)
    line = f"A {markdown_text.code(text)} {markdown_text.plain(text)}"
    for document in (shown, markdown_text.quoted(shown, 2), markdown_text.fenced(text), line):
        html = TRUSTING.render(f"{document}\n\n## End")

        assert html.endswith("<h2>End</h2>\n")
        assert not re.search("<b>|<img|<!--", html)


def test_ordinary_markdown_is_kept():
    text = "Use **`a < b`**, as in [the docs](https://a.example/b).\n\n```py\nx[0] < 1\n```"

    assert markdown_text.prose(text) == text
    assert markdown_text.prose("# Plan\n```\nopen") == "#### Plan\n```\nopen\n```"


def test_an_address_cannot_swallow_an_escape():
    assert not set("<`\\") & set(markdown_text.prose("http://a.example/`<b>`\\<b>"))


@given(markdown)
def test_rendered_prose_has_only_plain_elements(text):
    html = prose.render(text)

    assert not re.search("<(b|img|h[1-6])[ >]|<!|style=", html)
    assert all(link.startswith("http://") for link in re.findall('href="([^"]*)', html))


@pytest.mark.parametrize("target", ["javascript:x", "data:text/html,x", "/erase", "//a.example"])
def test_only_a_link_to_the_web_is_one(target):
    assert "href" not in prose.render(f"[a]({target}) <{target}>")


@given(sides, sides, st.sampled_from([0, diffs.LINE_EFFORT]))
def test_a_diff_holds_both_sides_at_any_effort(monkeypatch, old, new, effort):
    monkeypatch.setattr(diffs, "LINE_EFFORT", effort)

    lines = diffs.lines(Edit("a.py", "\n".join(old), "\n".join(new)))

    assert [line.text for line in lines if line.sign != "+"] == old
    assert [line.text for line in lines if line.sign != "-"] == new


def test_only_similar_lines_have_their_words_marked():
    lines = diffs.lines(Edit("a", "size = 10 + x\nsame\nabc", "size = 200 + x\nsame\nxyz"))

    assert diffs.changed_words(lines) == {0: [(7, 9)], 1: [(7, 10)]}


@given(st.text("a \n\t\"'<&#/*{$\\é"), st.sampled_from(["py", "sh", "yaml", "tsx", "c", "other"]))
def test_highlighting_keeps_the_text(text, language):
    assert text_of(highlighting.block(text, language)) == text


def test_a_lexer_gets_no_long_line_and_only_a_text_s_start():
    text = "def a(): pass\n" * 10_000

    html = highlighting.block(text, "py")

    assert 0 < html.count('">def<') < 1000 and text_of(html) == text
    assert "<span" not in highlighting.block("def a(): pass; " * 100, "py")


@pytest.mark.parametrize("text", ["not json", "[1]", '{"a":' * 5000, '{"a":"\\ud800"}'])
def test_input_that_is_not_plain_arguments_is_shown_as_it_is(text):
    assert labels.arguments(text) == [("input", text, False)]


def test_a_clipped_text_keeps_the_word_that_was_searched_for():
    kept, is_clipped = bodies.Clipper(100, ["needle"]).clip("a" * 500 + " Needle " + "b" * 500)

    assert is_clipped and "Needle" in kept and len(kept) < 110


@pytest.mark.parametrize("text", ["|a" * 500 + "\n" + "|-" * 500 + "\na" * 500, "[" * 5000])
def test_markdown_that_would_be_costly_is_shown_plain(text):
    assert prose.render(text) == f'<p class="plain">{text}</p>'


def test_arguments_without_a_summary_are_told_in_words():
    input = '{"todos":[{"state":"done","step":"Read the code"},{"step":"Mend it"}],"n":2}'
    call = Activity(**dict.fromkeys(Activity.__struct_fields__) | {"summary": input})

    assert labels.gist(call, None, input) == "todos: Read the code, Mend it · n: 2"
