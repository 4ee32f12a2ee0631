from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provevi.web import labels
from tests import histories
from tests.web.markup import Page


def hits(response):
    links = Page(response).values("a", "href")
    return [urlsplit(link) for link in links if link.startswith("/sessions/")]


@pytest.mark.parametrize("path", ["/search", "/search/hits"])
@pytest.mark.parametrize(
    ("query", "sessions"),
    [
        ("q=parser&order=recency", ["s2", "s1", "s1"]),
        ("q=parser&kind=turn", ["s1"]),
        ("q=parser&project=site", ["s2"]),
        ("q=parser&agent=codex", []),
        ("q=parser&file=other.py", []),
        ("tool=bash", ["s2"]),
        ("error=1", ["s2"]),
        ("q=with+[0-9]%2B&regex=1", ["s2"]),
    ],
)
def test_filters_choose_the_hits(owner, record, path, query, sessions):
    record(*histories.two_projects())

    found = hits(owner.get(f"{path}?{query}"))

    assert [hit.path.removeprefix("/sessions/") for hit in found] == sessions


@pytest.mark.parametrize("query", ["q=commas", "q=com%2Bas&regex=1"])
def test_a_hit_is_marked_and_leads_to_its_activity(owner, record, store, query):
    record(*histories.two_projects())
    reply = next(each for each in store.show("s1").activities if each.kind == "model_call")

    response = owner.get(f"/search?{query}")

    (hit,) = hits(response)
    assert "drops <mark>commas</mark>." in response.text
    assert parse_qs(hit.query) == {"at": [reply.id], "q": ["commas"]} and hit.fragment == reply.id


def test_a_bad_pattern_is_explained_beside_the_form(owner):
    page = Page(owner.get("/search?q=(&regex=1"), 400)

    assert "That search won't work" in page.text and "(" in page.values("input", "value")
    assert "That search won't work" in Page(owner.get("/search/hits?q=(&regex=1")).text


def test_more_hits_keep_the_search(owner, record):
    record(*histories.many(3))

    page = Page(owner.get("/search?q=task&project=app&limit=2"))

    assert "The first 2 hits" in page.text
    assert "/search?q=task&project=app&limit=4#after-2" in page.addresses()


@given(st.text(max_size=20), st.lists(st.tuples(st.integers(0, 25), st.integers(0, 25))))
def test_marks_cover_their_places_and_lose_no_text(text, marks):
    pieces = list(labels.marked(text, marks))

    assert "".join(piece for piece, _ in pieces) == text
    assert [is_marked for piece, is_marked in pieces for _ in piece] == [
        any(start <= at < end for start, end in marks) for at in range(len(text))
    ]
