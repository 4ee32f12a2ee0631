import json
import re
import stat

import pytest
from markdown_it import MarkdownIt

from provevi.api import bundling, documents
from provevi.documents import outline
from provevi.errors import NotFound, WrongCall
from provevi.model.views import Filters
from tests import feed
from tests.documents import scenes
from tests.transcripts import Transcript


@pytest.fixture
def export(store, tmp_path):
    def record_and_export(transcripts, format, content="redact"):
        feed.files(store, tmp_path / "projects/app", *transcripts)
        return b"".join(documents.export(store, format, content=content)).decode()

    return record_and_export


def test_markdown_reads_as_the_conversation(export):
    text = export(scenes.mending(), "markdown")

    assert text.startswith("# Mend the &#42;&#42;limit&#42;&#42;.\n")
    assert "> Mend the **limit**." in text and "```python\ndef limit(): pass\n```" in text
    assert "1.2k in · 34 out" in text and "**Bash** `pytest -q` · **error**" in text
    assert "**Edit** `limits.py` · +2 -1" in text
    assert "```diff\n a = 1\n-limit = 10 + a\n+limit = 20 + a\n+b = 2\n```" in text
    assert re.search(r"> ### Subagent.*\$1.00\n(>.*\n)*> The limit looks sound.", text)


def test_json_lines_hold_what_show_does(export, store, monkeypatch):
    monkeypatch.setattr(outline, "MOST_ROWS", 3)

    session, *activities = map(json.loads, export(scenes.mending(), "jsonl").splitlines())

    assert (session["type"], session["id"], session["subagents"]) == ("session", "s1", 1)
    assert [(each["id"], each["content"]) for each in activities] == [
        (each.id, each.content) for each in store.show("s1", content=True).activities
    ]


def test_the_html_file_holds_every_activity_and_text(export, store, monkeypatch):
    monkeypatch.setattr(outline, "MOST_ROWS", 3)

    html = export([*scenes.mending(), Transcript("s2").turn(output="x" * 50_000)], "html")

    every = [each.id for name in ("s1", "s2") for each in store.show(name).activities]
    assert sorted(re.findall(r'class="row [^>]* id="(\w+)"', html)) == sorted(every)
    assert "x" * 50_000 in html and "Surely." in html and "data-lazy" not in html
    assert all(link.startswith("#") for link in re.findall('href="([^"]*)', html))


@pytest.mark.parametrize("format", documents.FORMATS)
def test_hostile_text_stays_text(export, format):
    text = export(scenes.hostile(), format)

    assert "console.error" in text and not set("\x1b\x07\x9b\u202e\0\r") & set(text)
    if format == "jsonl":
        assert json.loads(text.splitlines()[1])["content"]["prompt"] == scenes.HOSTILE
    else:
        html = MarkdownIt().render(text + "## End") if format == "markdown" else text
        assert not re.search('<script|<img|<b id|href="java', html)
        assert html.endswith(("<h2>End</h2>\n", "</html>\n"))


@pytest.mark.parametrize("content", ["omit", "mask"])
@pytest.mark.parametrize("format", documents.FORMATS)
def test_a_content_mode_keeps_back_every_text_and_path(export, format, content):
    text = export([*scenes.mending()], format, content)

    assert not re.search("Mend|limit|pytest|/code/|Review|Surely|1 failed: |mended", text)
    assert "Edit" in text and ("masked:" in text) == (content == "mask")


@pytest.mark.parametrize("content", ["omit", "mask"])
def test_a_content_mode_covers_names_and_details(export, content):
    assert "injected" not in export(scenes.hostile(), "jsonl", content)


def test_a_secret_from_a_time_without_redaction_stays_behind(export, home):
    home.config.write_text("[privacy]\nredact = false\n")
    token = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
    session = [Transcript().turn(f"Use {token}.")]

    assert token in export(session, "markdown", "raw")
    assert token not in export(session, "markdown")


def test_a_wrong_call_raises_before_anything_is_written(store):
    with pytest.raises(NotFound):
        documents.export(store, "html", Filters(session="other"))
    with pytest.raises(WrongCall, match="markdown, jsonl, html"):
        documents.export(store, "pdf")


def test_the_command_writes_a_private_file_and_overwrites_none(cli, store, user, tmp_path):
    feed.files(store, tmp_path, Transcript().turn())

    cli("export", "last", "-o", "s.html")

    assert "There is one." in (user / "s.html").read_text()
    assert stat.S_IMODE((user / "s.html").stat().st_mode) == 0o600
    assert "--yes" in cli("export", "last", "-o", "s.html", status=1).stderr
    assert "--format" in cli("export", "last", "-o", "s.pdf", status=2).stderr


def test_the_command_reads_a_bundle(cli, store, user, tmp_path):
    feed.files(store, tmp_path, Transcript().turn())
    bundling.save(store, "s1", user / "s.zip")

    assert "There is one." in cli("export", "s.zip", "--format", "markdown").stdout
