"""Two members run the real Claude Code and Codex, and a lead follows both in Chromium."""

import json
import os
import shutil
import subprocess
import threading
from collections import Counter
from contextlib import contextmanager

import pytest

from tests.browser.rig import DESKTOP, Faults
from tests.live import anthropic_model, openai_model, sandbox
from tests.live.claude_code import bash
from tests.live.codex import cell, shell
from tests.live.provevi_command import Provevi
from tests.live.sandbox import PROJECT, wait_for

pytestmark = pytest.mark.agents

URL = "http://127.0.0.1:4380"  # On the sandbox's own loopback.
JOB = "touch started; until [ -e finish ]; do sleep 0.1; done\n"
TOKENS = ("input_uncached", "cache_read", "output")


@contextmanager
def serving(operator):
    environment = os.environ | {"PROVEVI_HOME": str(operator.store)}
    command = ["provevi", "hub", "serve", "--workers", "1", "--json"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as hub:
        try:
            assert hub.stdout.readline(), "The hub didn't start."
            yield
        finally:
            hub.terminate()


@contextmanager
def signed_in(token):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        context, faults = browser.new_context(base_url=URL, viewport=DESKTOP), Faults()
        faults.watch(context, URL)
        page = context.new_page()
        page.goto("/sign-in")
        page.get_by_label("Your token").fill(token)
        page.get_by_role("button", name="Sign in").click()
        yield page
        assert not faults


def member(operator, name, agent, driver, monkeypatch):
    """A store of their own, which records one of the agents and shares the project."""
    own = Provevi(sandbox.HOME / name)
    driver.environment["PROVEVI_HOME"] = str(own.store)
    own.store.mkdir(mode=0o700)
    with monkeypatch.context() as patched:
        # The two share a home folder, and neither's recorder may find the other's files.
        other = {"claude-code": "CODEX_HOME", "codex": "CLAUDE_CONFIG_DIR"}[agent]
        patched.setenv(other, str(sandbox.HOME / "absent"))
        patched.setenv("PROVEVI_PORT", {"claude-code": "4401", "codex": "4402"}[agent])
        driver.environment |= {name: os.environ[name] for name in (other, "PROVEVI_PORT")}
        own.run("setup", "--yes", "--agent", agent)
        patched.setenv("PROVEVI_TOKEN", operator.ask("hub", "member", "add", name)["token"])
        own.run("join", URL, "--project", str(PROJECT), "--yes")
    return own


def figures(totals):
    tokens = {name: totals["tokens"][name] for name in TOKENS}
    return Counter(tokens, model_calls=totals["model_calls"], tool_calls=totals["tool_calls"])


def test_a_lead_follows_two_members(claude, model, codex, codex_model, monkeypatch):
    from playwright.sync_api import expect

    (PROJECT / "job.sh").write_text(JOB)
    operator = Provevi(sandbox.HOME / "operator")
    lead = operator.ask("hub", "member", "add", "lead", "--permission", "activity.read")["token"]
    with serving(operator), signed_in(lead) as page:
        dev1 = member(operator, "dev1", "claude-code", claude, monkeypatch)
        dev2 = member(operator, "dev2", "codex", codex, monkeypatch)
        rows = {name: page.locator(f"[data-member={name}]") for name in ("dev1", "dev2")}
        states = {name: row.locator(".standing .live-state") for name, row in rows.items()}

        def ask(path):
            return json.loads(page.evaluate("async (at) => (await fetch(at)).text()", path))

        dev1.run("objective", "open", "job-1", "--title", "Get the job to run")
        session, say = claude.open(), anthropic_model.say
        session.send(model.script("Run the job, please.", say(bash("bash job.sh")), say("It ran.")))
        held, say = threading.Event(), openai_model.say
        prompt = codex_model.script(
            "Read the readme.", say(cell(shell("cat README.md"))), say("It is short.", after=held)
        )
        running = codex.start(prompt)

        session.expect("Do you want to proceed?")
        expect(states["dev1"]).to_have_text("blocked")
        expect(rows["dev1"].locator(".waits-for")).to_contain_text("bash job.sh")
        expect(states["dev2"]).to_have_text("working")
        expect(rows["dev2"]).to_contain_text(prompt)
        session.press("Enter")
        wait_for((PROJECT / "started").exists, "the tool to start")
        expect(states["dev1"]).to_have_text("working")
        held.set()
        running.communicate()
        expect(states["dev2"]).to_have_text("idle")
        (PROJECT / "finish").touch()
        session.expect("It ran.")
        expect(states["dev1"]).to_have_text("idle")
        session.leave()

        served = {"dev1": figures(model.totals()), "dev2": figures(codex_model.totals())}
        assert all(each["output"] for each in served.values())

        def by_member():
            return {row["member"]: figures(row) for row in ask("/api/usage?by=member")["rows"]}

        wait_for(lambda: by_member() == served, "the hub's totals to be what was served")
        assert figures(ask("/api/usage")["totals"]) == served["dev1"] + served["dev2"]
        assert figures(ask("/members/dev1/api/objectives/job-1")["totals"]) == served["dev1"]

        rows["dev1"].get_by_role("link", name="Get the job to run").click()
        expect(page.locator("#trace")).to_contain_text("Run the job, please.")
        dev1.run("objective", "close", "job-1", "--result", "done")
        expect(page.locator("h1 .badge")).to_have_text("done")
        page.goto("/usage")
        output = served["dev1"]["output"] + served["dev2"]["output"]
        expect(page.locator("tr", has_text="Output, with reasoning")).to_contain_text(f"{output:,}")
        for own in (dev1, dev2):
            own.run("stop")
    assert operator.ask("hub", "verify")["ok"]
