import pytest

from provevi.errors import NotFound

LINE = "    return width * height"


@pytest.fixture
def edited(project):
    project.put("shapes.py", "def area(width, height):\n    pass\n")
    project.commit("Start")
    project.edit("Fix it.", "shapes.py", "    pass", LINE)
    return project


def agent_commits(project, flags="-am"):
    def run():
        return project.git("commit", flags, "Fix the area") or "(no output)"

    project.call("Commit.", "Bash", run, command=f"git commit {flags} 'Fix the area'")
    return project.git("rev-parse", "HEAD").strip()


def test_a_commit_has_its_maker_and_its_edits(edited):
    sha = agent_commits(edited)
    assert edited.who(commit=sha[:8]) == [("Commit.", "certain"), ("Fix it.", "certain")]
    assert edited.blame(commit="HEAD").commit == sha
    assert edited.who(commit="HEAD~") == []


def test_a_quiet_commit_is_known_by_its_time_and_message(edited):
    assert edited.who(commit=agent_commits(edited, "-qam"))[0] == ("Commit.", "likely")


@pytest.mark.parametrize(("how", "sure"), [("--no-edit", "likely"), ("-mOther words", "possible")])
def test_an_amended_commit(edited, how, sure):
    agent_commits(edited)
    edited.git("commit", "--amend", how)
    assert edited.who(commit="HEAD") == [("Commit.", sure), ("Fix it.", "certain")]


def test_a_rebased_commit(edited):
    agent_commits(edited)
    edited.git("checkout", "-qb", "base", "HEAD~")
    edited.put("shapes.py", '"""Shapes."""\n\ndef area(width, height):\n    pass\n')
    edited.commit()
    edited.git("rebase", "base", "main")
    found = edited.blame(commit="main")
    assert [each.role for each in found.matches] == ["commit", "edit"]
    assert found.matches[1].lines[0].first == 4


def test_a_persons_commit_has_only_the_edits_before_it(edited):
    sha = edited.commit()
    edited.edit("Undo.", "shapes.py", LINE, "    pass")
    edited.edit("Redo.", "shapes.py", "    pass", LINE)
    assert edited.who(commit=sha) == [("Fix it.", "certain")]
    assert edited.blame(commit=sha).notes == ["No recorded call made the commit itself."]


def test_a_file_that_was_renamed_before_its_first_commit(project):
    project.write("Write.", "draft.py", f"def area(width, height):\n{LINE}\n")
    (project.folder / "draft.py").rename(project.folder / "shapes.py")
    project.put("caf\udce9.txt", "A name that isn't UTF-8.\n")
    assert project.who(commit=project.commit()) == [("Write.", "likely")]


def test_a_commit_that_only_removes(edited):
    edited.put("old.txt", "Unused.\n")
    edited.commit()
    edited.edit("Cut.", "shapes.py", f"\n{LINE}", "")
    (edited.folder / "old.txt").unlink()
    edited.call("Delete.", "Bash", command="rm old.txt")
    assert edited.who(commit=edited.commit()) == [("Delete.", "likely"), ("Cut.", "likely")]


def test_showing_a_commit_is_not_making_it(edited):
    sha = edited.commit("Fix the area")
    edited.call("Look.", "Bash", f"[main {sha[:7]}] Fix the area", command="cat log > copy")
    assert edited.who(commit=sha) == [("Fix it.", "certain")]


def test_from_another_folder_and_without_git(edited, tmp_path, monkeypatch):
    sha = agent_commits(edited)
    assert edited.who(commit=sha, repository=tmp_path)[1] == ("Fix it.", "certain")
    monkeypatch.setenv("PATH", "")
    assert edited.who(commit=sha) == [("Commit.", "certain"), ("Fix it.", "possible")]
    with pytest.raises(NotFound, match="git couldn't be run"):
        edited.blame(commit="HEAD")


@pytest.mark.parametrize("name", ["0000000", "--output=x", "HEAD:shapes.py"])
def test_an_unknown_commit(edited, name):
    with pytest.raises(NotFound, match="has no commit"):
        edited.blame(commit=name)


def test_the_repository_is_only_read(edited, tmp_path):
    edited.write("Write.", "more.py", "def volume(area, depth):\n    return area * depth\n")
    edited.put(".gitattributes", "* diff=own filter=own\n")
    sha, trace = edited.commit(), tmp_path / "ran"
    blob = edited.git("rev-parse", "HEAD~:shapes.py").strip()
    programs = ["core.fsmonitor", "core.pager", "diff.external", "remote.origin.uploadpack"]
    programs += ["diff.own.textconv", "diff.own.command", "filter.own.clean", "filter.own.smudge"]
    settings = dict.fromkeys(programs, f"touch {trace} #")
    settings |= {"remote.origin.url": str(tmp_path), "remote.origin.promisor": "true"}
    for name, value in settings.items():
        edited.git("config", name, value)
    (edited.folder / ".git/objects" / blob[:2] / blob[2:]).unlink()

    def state():
        return {path: path.stat().st_mtime_ns for path in edited.folder.rglob("*")}

    before = state()
    assert ("Write.", "certain") in edited.who(commit=sha)
    assert edited.who("more.py") == [("Write.", "certain")]
    assert state() == before and not trace.exists()
