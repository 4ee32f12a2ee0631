import os
import random
import secrets
import shutil

import pytest

from provevi.errors import NotFound, WrongCall
from provevi.index import files
from provevi.model.views import Filters, to_json
from tests import feed
from tests.transcripts import Transcript, hook, tool_use

AREA = "def area(width, height):\n    return width + height\n"
BODY = "def perimeter(width, height):\n    sides = width + height\n    return 2 * sides\n"


@pytest.fixture
def fixed(project):
    project.put("shapes.py", AREA)
    project.commit()
    new = "def area(width, height):\n    size = width * height\n    return size"
    project.edit("Fix it.", "shapes.py", AREA.rstrip(), new)
    return project


def test_context_is_not_credited_and_lines_are_followed(fixed):
    assert fixed.authors("shapes.py") == [None, "Fix it.", "Fix it."]
    assert fixed.blame("shapes.py", 1).notes == ["No recorded call wrote this."]

    text = "import math\n\n" + (fixed.folder / "shapes.py").read_text()
    fixed.put("shapes.py", text.replace("\n", "\r\n"))

    assert fixed.authors("shapes.py") == [None, None, None, "Fix it.", "Fix it."]
    found = fixed.blame("shapes.py", 2, 4)
    (match,) = found.matches
    assert (match.session, match.tool, match.confidence) == ("s1", "Edit", "certain")
    assert (match.lines[0].first, match.lines[0].last, found.unmatched) == (4, 4, 2)
    assert match.activity in {each.id for each in fixed.store.show("s1").activities}


def test_no_text_comes_from_the_file(project):
    project.put("a.py", "limit = compute(1)\n")
    project.edit("Raise it.", "a.py", "compute(1)", "compute_limit(20)")
    project.put("a.py", "private = 1\nlimit = compute_limit(20)  # private\n")

    found = project.blame("a.py")

    assert found.matches[0].lines[0].text == ["compute_limit(20)"]
    assert b"private" not in to_json(found)


def test_a_value_that_a_person_changed_is_theirs(project):
    project.put("a.py", "retry_limit = 1\n")
    project.edit("Raise it.", "a.py", "retry_limit = 1", "retry_limit = 2")
    project.put("a.py", "retry_limit = 25\n")
    assert project.who("a.py", 1) == []


@pytest.mark.parametrize(
    "end", [{"error": True}, {"error": True, "toolDenialKind": "user-rejected"}]
)
def test_an_edit_that_was_not_made_gets_no_credit(project, end):
    project.write("Try.", "a.py", BODY, end=end)
    assert project.who("a.py") == []


def test_an_edit_whose_hook_never_tells_of_success_gets_no_credit(project):
    project.put("a.py", BODY)
    arguments = {"file_path": str(project.folder / "a.py"), "content": BODY}
    call = {"tool_name": "Write", "tool_use_id": "toolu_1", "tool_input": arguments}
    feed.hook(project.store, hook("PreToolUse", **call), feed.now_ms())
    assert project.who("a.py") == []
    feed.hook(project.store, hook("PostToolUse", **call), feed.now_ms())
    assert project.who("a.py") == [(None, "certain")]


def test_like_lines_are_told_apart_by_their_neighbours(project):
    project.put("a.py", "def first():\n    pass\ndef second():\n    pass\n")
    for name in ("first", "second"):
        project.edit(name, "a.py", f"{name}():\n    pass", f"{name}():\n    return None")
    assert [project.who("a.py", 2), project.who("a.py", 4)] == [
        [("first", "certain")],
        [("second", "certain")],
    ]


def test_two_calls_that_fit_are_ranked(project):
    for prompt in ("One.", "Two."):
        project.put("a.py", "pass\n")
        project.edit(prompt, "a.py", "pass", "raise NotImplementedError", session=prompt[:3])
    assert project.who("a.py", 1) == [("Two.", "likely"), ("One.", "possible")]
    assert project.who("a.py", 1, filters=Filters(session="One")) == [("One.", "possible")]
    assert project.blame("a.py", limit=1).more


def test_a_line_that_fits_twice_is_doubted(project):
    project.put("a.py", "pass\n")
    project.edit("Log.", "a.py", "pass", "log.info('started')")
    project.put("a.py", "log.info('started')\nrun()\nlog.info('started')\n")
    assert project.who("a.py", 3) == [("Log.", "possible")]


def test_writing_a_whole_file_credits_only_what_is_new(fixed):
    text = (fixed.folder / "shapes.py").read_text()
    fixed.write("Add more.", "shapes.py", text + BODY)
    assert fixed.authors("shapes.py") == [None, "Fix it.", "Fix it.", *["Add more."] * 3]


def test_without_git_what_was_read_counts_as_there_before(project, monkeypatch):
    monkeypatch.setenv("PATH", "")
    numbered = "".join(f"{n}\t{line}\n" for n, line in enumerate(AREA.splitlines(), 1))
    project.call("Look.", "Read", numbered, file_path=str(project.folder / "a.py"))
    project.write("Add.", "a.py", AREA + BODY)
    assert project.authors("a.py") == [None, None, "Add.", "Add.", "Add."]


def test_indenting_leaves_a_line_with_its_writer(project):
    project.write("Write.", "a.py", "start_the_engine()\n")
    project.edit("Guard.", "a.py", "start_the_engine()", "if ready:\n    start_the_engine()")
    assert project.who("a.py", 2) == [("Write.", "certain"), ("Guard.", "possible")]


def test_a_line_with_a_secret_is_found_and_stays_redacted(project):
    token = "ghp_" + secrets.token_hex(18)
    project.write("Set it.", "a.py", f'TOKEN = "{token}"\n')
    found = project.blame("a.py", 1)
    assert [each.confidence for each in found.matches] == ["likely"]
    assert token.encode() not in to_json(found)


def test_a_file_is_followed_through_renames_and_links(project, tmp_path):
    project.write("Write.", "old.py", BODY)
    (project.folder / "sub").mkdir()
    os.rename(project.folder / "old.py", project.folder / "sub/new.py")
    assert project.who("new.py", 3, repository=project.folder / "sub") == [("Write.", "likely")]

    project.call("Move.", "Bash", command="git mv old.py sub/new.py")
    (tmp_path / "link").symlink_to(project.folder)
    assert project.who(tmp_path / "link/sub/new.py", 3) == [("Write.", "certain")]


def test_code_that_moved_to_another_file_is_found_but_not_a_common_line(project):
    project.write("Write.", "a.py", "from pathlib import Path\n" + BODY)
    project.put("a.py", "from pathlib import Path\n")
    project.put("b.py", "from pathlib import Path\n\n" + BODY)
    assert project.authors("b.py") == [None, None, "Write.", "Write.", "Write."]


def test_worktrees_and_clones_count_and_other_projects_do_not(fixed, tmp_path):
    fixed.commit()
    fixed.git("worktree", "add", "-q", str(tmp_path / "tree"))
    fixed.git("clone", "-q", ".", str(tmp_path / "clone"))
    (tmp_path / "other").mkdir()
    shutil.copy(fixed.folder / "shapes.py", tmp_path / "other")

    found = [fixed.who(tmp_path / name / "shapes.py", 2) for name in ("tree", "clone", "other")]

    assert found == [[("Fix it.", "certain")], [("Fix it.", "possible")], []]


def test_a_session_from_windows_fits_a_checkout_here(project):
    project.put("src/a.py", BODY)
    project.call("Write.", "Write", cwd="C:\\code", file_path="C:\\code\\src\\a.py", content=BODY)
    assert project.who("src/a.py", 2) == [("Write.", "likely")]


@pytest.mark.parametrize(
    ("command", "confidence"),
    [
        ("cd sub && cat > a.txt <<'END'\nEven lengths work.\nEND", "likely"),
        ("echo 'Even lengths work.' | tee -a sub/a.txt", "likely"),
        ("sed -i 's/Odd sizes/Even lengths/' sub/a.txt", "likely"),
        ("""python3 -c "open('sub/a.txt', 'a').write('Even lengths work.\\n')" """, "possible"),
        ("grep 'Even lengths work.' sub/a.txt", None),
    ],
)
def test_what_a_shell_writes(project, command, confidence):
    project.put("sub/a.txt", "Even lengths work.\n")
    project.call("Note it.", "Bash", command=command)
    assert project.who("sub/a.txt", 1) == [("Note it.", confidence)] * bool(confidence)


def test_a_redirect_is_named_for_the_file_and_not_for_a_line(project):
    project.put("out.txt", "generated\n")
    project.call("Build.", "Bash", command="make list > out.txt")
    assert project.who("out.txt") == [("Build.", "possible")]
    assert project.who("out.txt", 1) == []
    assert "1 call wrote to the file" in project.blame("out.txt", 1).notes[1]


def test_a_subagents_edit_belongs_to_the_persons_prompt(project):
    project.put("a.py", BODY)
    main = Transcript(cwd=str(project.folder))
    main.prompt("Delegate.")
    main.reply(tool_use("toolu_a", "Agent", prompt="Write a.py."))
    side = Transcript(cwd=main.cwd, start=main.clock, agent_id="a1")
    side.prompt("Write a.py.")
    side.reply(tool_use("toolu_w", "Write", file_path=f"{main.cwd}/a.py", content=BODY))
    side.result("toolu_w", "Done.")
    main.result("toolu_a", "Done.", toolUseResult={"agentId": "a1", "status": "completed"})
    feed.files(project.store, project.records, main, side)
    assert project.who("a.py", 1) == [("Delegate.", "certain")]


def test_wrong_questions_are_refused(fixed):
    os.mkfifo(fixed.folder / "pipe")
    for words in [(), ("shapes.py", 0), ("shapes.py", 9), ("shapes.py", 2, 1), ("pipe",), ("a\0",)]:
        with pytest.raises(WrongCall):
            fixed.blame(*words)
    with pytest.raises(NotFound):
        fixed.blame("never.py")


def test_a_file_that_is_gone_has_its_calls_listed(fixed):
    (fixed.folder / "shapes.py").unlink()
    assert fixed.who("shapes.py") == [("Fix it.", "possible")]


def test_calls_are_found_by_the_file_that_they_touch(fixed):
    fixed.call("Look.", "Bash", command="cd lib && sed -n 1,9p shapes.py")
    fixed.store.refresh()
    names = ("shapes.py", "lib/shapes.py", str(fixed.folder / "shapes.py"), "apes.py")
    assert [len(files.touching(fixed.store.index.db, name)) for name in names] == [2, 1, 1, 0]


@pytest.mark.parametrize("seed", range(4))
def test_each_line_of_a_random_history_has_its_true_writer(project, seed):
    chance, lines = random.Random(seed), [("the first line of the file", None)]
    for step in range(25):
        at, prompt = chance.randrange(len(lines)), chance.choice([f"Step {step}.", None])
        before = lines[at : at + chance.randint(1, 3)]
        new = [
            (f"value_{step}_{n} = {chance.random()}", prompt) for n in range(chance.randint(1, 3))
        ]
        after = before[:1] + new + before[2:]
        lines[at : at + len(before)] = after
        if prompt:
            old, new = ("\n".join(text for text, _ in side) for side in (before, after))
            path = str(project.folder / "a.py")
            project.call(prompt, "Edit", file_path=path, old_string=old, new_string=new)
    project.put("a.py", "".join(f"{text}\n" for text, _ in lines))
    assert project.authors("a.py") == [prompt for _, prompt in lines]


def test_the_command(fixed, cli):
    fixed.edit("Mark \x1b[2Jit.", "shapes.py", "return size", "return size  # \x1b[2J")
    found = cli.json("blame", "shapes.py:2-2", "-C", fixed.folder)
    assert [match["prompt"] for match in found["matches"]] == ["Fix it."]
    assert cli.json("blame", "shapes.py:2:7", "-C", fixed.folder) == found
    with pytest.raises(WrongCall, match="limit"):
        fixed.blame("shapes.py", limit=-1)
    shown = cli("blame", fixed.folder / "shapes.py").stdout
    assert "size = width * height" in shown and "wrote 1 of the 3 lines" in shown
    assert "\x1b" not in shown


def test_text_that_an_edit_copied_is_not_put_down_to_it(project):
    original = "def total(items):\n    return sum(item.price for item in items)\n"
    project.put("cart.py", f"{original}\n\ndef net(items):\n    pass\n")
    project.commit()
    project.edit("Fill in net.", "cart.py", "pass", "return sum(item.price for item in items)")
    project.put("cart.py", f"{original}\n\ndef net(items):\n    return total(items) * 0.8\n")
    assert project.who("cart.py", 2) == [("Fill in net.", "possible")]
    assert "earlier commit" in project.blame("cart.py").matches[0].why


def test_a_file_that_was_read_in_pieces_had_them_all(project):
    first, second = "first = compute_the_first()\n", "second = compute_the_second()\n"
    for number, line in enumerate((first, second), 1):
        path = str(project.folder / "new.py")
        project.call("Read.", "Read", f"{number}\t{line}", file_path=path, offset=number)
    project.write("Add a third.", "new.py", f"{first}{second}third = compute_the_third()\n")
    assert project.authors("new.py") == [None, None, "Add a third."]


def test_a_line_that_a_later_call_took_out_is_doubted(project):
    start, line = "x = 1\n", "result = compute(alpha, beta)\n"
    project.put("a.py", start)
    project.edit("Add.", "a.py", start, start + line)
    project.edit("Undo.", "a.py", line, "")
    project.put("a.py", start + line)
    assert project.who("a.py", 2) == [("Add.", "possible")]


@pytest.mark.parametrize(("error", "confidence"), [(False, "possible"), (True, "certain")])
def test_to_cut_and_paste_in_two_calls_is_not_to_write(project, error, confidence):
    start, line = "x = 1\n", "result = compute(alpha, beta)\n"
    project.put("a.py", line + start)
    project.edit("Cut.", "a.py", line, "", end={"error": error})
    project.edit("Paste.", "a.py", start, start + line)
    assert project.who("a.py", 2) == [("Paste.", confidence)]


def test_a_call_that_wrote_a_part_of_a_line_says_so(project):
    project.put("a.py", "# limit = 1\n")
    project.edit("Raise it.", "a.py", "limit = 1", "limit = highest_limit()")
    assert "a part of the line" in project.blame("a.py", 1).matches[0].why


def test_each_whole_write_is_compared_with_the_commit_before_it(project):
    text = ""
    for number in range(6):
        text += f"persons_line = compute({number})\n"
        project.put("a.py", text)
        project.commit()
        text += f"agents_line = compute({number})\n"
        project.write(f"Add {number}.", "a.py", text, session=f"s{number}")
    expected = [each for number in range(6) for each in (None, f"Add {number}.")]
    assert project.authors("a.py") == expected
