"""A fork holds what its parent saw, so it stays out of the store if that one does."""

import subprocess

import pytest

from tests.live import anthropic_model, sandbox
from tests.live.openai_model import say
from tests.live.sandbox import HOME
from tests.live.test_run import OFF, RUN, call

pytestmark = pytest.mark.agents


def script(model, reply, *names):
    for name in names:
        model.script(f"{name}-prompt", reply(f"{name}-answer"))


def assert_only_public(provevi):
    provevi.run("import")
    assert b"public-answer" in provevi.run("log", "--raw")
    assert provevi.holders_of("private-") == []


@pytest.mark.parametrize("set_up", [False, True])
@pytest.mark.parametrize("parent", ["off the record", "excluded"])
def test_codexs_forks_stay_out(bare_provevi, codex, codex_model, parent, set_up):
    script(codex_model, say, "private-first", "private-fork", "public")
    if parent == "excluded":
        subprocess.run(["git", "init", "-q", HOME / "closed"], check=True)
        bare_provevi.store.mkdir(mode=0o700)
        (bare_provevi.store / "config.toml").write_text(f'privacy.exclude = ["{HOME}/closed"]')
    if set_up:
        bare_provevi.run("setup", "--yes")
    how = {"folder": HOME / "closed"} if parent == "excluded" else {"under": OFF}
    first = codex.run("private-first-prompt", **how)

    fork = codex.run("private-fork-prompt", "fork", first)
    codex.run("private-fork-prompt", "--ephemeral", "fork", fork, under=RUN)
    codex.run("private-fork-prompt", "--ephemeral", "fork", first)
    codex.run("private-fork-prompt", "resume", fork, under=RUN)
    with codex.app_server([*RUN, "codex", "app-server"]) as server:
        made = server.request("thread/fork", threadId=first, ephemeral=True, excludeTurns=True)
        server.turn(made["thread"]["id"], "private-fork-prompt")
    codex.run("public-prompt", "--ephemeral", "fork", codex.run("Hello."), under=RUN)

    assert {"hook", "body"} <= set(bare_provevi.activities("last", "model_call")[-1]["routes"])
    assert_only_public(bare_provevi)


@pytest.mark.parametrize("set_up", [False, True])
def test_claude_codes_forks_stay_out(bare_provevi, claude, model, set_up):
    def fork(prompt, *words):
        call(claude, *RUN, "claude", "-p", prompt, "--fork-session", *words)

    script(model, anthropic_model.say, "private-first", "private-fork", "public")
    if set_up:
        bare_provevi.run("setup", "--yes")
    first = "11111111-2222-4333-8444-555555555555"
    call(claude, *OFF, "claude", "-p", "private-first-prompt", "--session-id", first)

    fork("private-fork-prompt", "--resume", first)
    fork("private-fork-prompt", "--resume", first, "--no-session-persistence")
    fork("private-fork-prompt", "--continue")
    fork("private-fork-prompt", "--continue", "--no-session-persistence")
    call(claude, "claude", "-p", "private-fork-prompt", "--fork-session", "--resume", first)
    second = claude.run("Hello.")
    fork("public-prompt", "--continue")
    sandbox.wait_for(lambda: bare_provevi.ask("search", "public-answer")["hits"], "the fork")
    fork("Once more.", "--resume", second, "--no-session-persistence")

    assert "Once more." in [hook.get("prompt") for hook in bare_provevi.hooks()]
    bare_provevi.run("import")
    # The bodies of a fork whose parent is never named wait for a minute, and are then deleted.
    assert b"private-" not in bare_provevi.run("log", "--raw")
