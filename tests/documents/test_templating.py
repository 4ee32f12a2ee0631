import jinja2
import pytest

from provevi.documents import templating


@pytest.fixture
def package(tmp_path, monkeypatch, request):
    folder = tmp_path / f"pages_{request.node.name}"
    (folder / "templates").mkdir(parents=True)
    (folder / "__init__.py").touch()
    (folder / "templates/page.html").write_text("<p>{{ text }}")
    monkeypatch.syspath_prepend(tmp_path)
    return folder


def render(package):
    return (
        templating.environment(package.name, str.upper).get_template("page.html").render(text="<b>")
    )


def test_a_template_is_compiled_once_until_it_changes(package, monkeypatch):
    (package / "__pycache__").mkdir()
    assert render(package) == "<p>&lt;B&gt;"
    with monkeypatch.context() as patch:
        patch.delattr(jinja2.Environment, "compile")
        assert render(package) == "<p>&lt;B&gt;"

    (package / "templates/page.html").write_text("<i>{{ text }}")

    assert render(package) == "<i>&lt;B&gt;"


def test_a_package_that_cannot_be_written_to_still_renders(package):
    (package / "__pycache__").touch()

    assert render(package) == "<p>&lt;B&gt;"
