import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import feed
from tests.transcripts import Transcript

HOSTILE = "a,b\t$(touch hit) `touch hit` \x1b[2J *"


@pytest.fixture
def recorded(store, tmp_path):
    names = {"abc-1": "Fix it", "abc-2": HOSTILE, "abc$(touch hit)": "Odd id"}
    feed.files(store, tmp_path, *(Transcript(name).turn(text) for name, text in names.items()))


@pytest.fixture
def shell(user, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")

    def run(name, script):
        if not shutil.which(name):
            pytest.skip(f"{name} isn't installed")
        done = subprocess.run([name, "-c", script], cwd=user, capture_output=True, text=True)
        assert not (user / "hit").exists()
        assert "\x1b" not in done.stdout
        assert not done.stderr
        return done.stdout.splitlines()

    return run


def in_bash(shell, line, kind=9):
    return shell(
        "bash",
        f"""
        eval "$(provevi completion bash)"
        COMP_LINE='provevi {line}'; COMP_POINT=${{#COMP_LINE}}; COMP_TYPE={kind}
        _provevi_completion provevi; printf '%s\\n' "${{COMPREPLY[@]}}"
        """,
    )


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("sea", ["search"]),
        ("show --fol", ["--follow"]),
        ("search --sort ", ["relevance", "recency"]),
        ("usage --agent=cl", ["claude-code"]),
        ("show ", ["last"]),
    ],
)
def test_bash_completes_without_making_a_store(shell, home, line, offered):
    assert in_bash(shell, line) == offered
    assert not home.path.exists()


def test_bash_shows_titles_but_never_inserts_them(shell, recorded):
    assert in_bash(shell, "audit ab") == ["abc-1", "abc-2"]
    first, second = in_bash(shell, "search --session ab", kind=63)
    assert first == "abc-1  Fix it"
    assert second.startswith("abc-2  a,b $(touch hit)")


def test_fish_shows_titles(shell, recorded):
    first, second = shell("fish", "provevi completion fish | source; complete -C 'provevi show a'")
    assert first == "abc-1\tFix it"
    assert second.startswith("abc-2\tab $(touch hit)")


def test_zsh_keeps_the_option_before_an_equals_sign(shell):
    words = "COMP_WORDS='provevi usage --agent=cl' COMP_CWORD=2"
    offered = shell("zsh", f"{words} _PROVEVI_COMPLETE=zsh_complete provevi")
    assert offered == ["plain", "--agent=claude-code", "Claude Code"]


def test_a_damaged_index_is_left_alone(shell, home):
    home.create()
    home.index.write_bytes(b"x" * 5000)
    assert in_bash(shell, "show ") == ["last"]
    assert home.index.read_bytes() == b"x" * 5000
