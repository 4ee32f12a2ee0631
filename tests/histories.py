"""Small histories for the tests of pages."""

from datetime import timedelta

from tests.transcripts import START, Transcript, tool_use, usage

HAIKU = "claude-haiku-4-5-20251001"  # $1 for a million tokens in.


def delegate(parent, name, task, model=HAIKU):
    """Return the transcript of a subagent that `parent` starts and waits for."""
    call = tool_use(f"toolu_{name}", "Agent", description=task, prompt=task)
    parent.reply(call, used=usage(0, 0))
    child = Transcript(parent.session, parent.cwd, parent.clock, agent_id=name)
    child.prompt(task)
    child.reply("Reviewed.", model=model, used=usage(1_000_000, 0))
    parent.result(f"toolu_{name}", "Reviewed.", toolUseResult={"agentId": name})
    return child


def two_projects():
    """$1.30 in `app` on 1 September, and an unpriced call and a failure in `site` on the 3rd."""
    app, site = Transcript(), Transcript("s2", "/code/site", START + timedelta(days=2))
    app.prompt("Mend the parser.")
    app.reply("The parser drops commas.", used=usage(100_000, 0))
    child = delegate(app, "a1", "Review it.")
    site.prompt("Deploy the site.")
    site.reply(tool_use("toolu_1", command="make deploy"), model="local", used=usage(1, 0, 3))
    site.result("toolu_1", "The parser exited with 17", error=True)
    return app, child, site


def many(count):
    """Session `s0` is the latest."""
    for number in range(count):
        session = Transcript(f"s{number}", start=START - timedelta(hours=number))
        session.prompt(f"Task {number}.")
        yield session


def hostile(text):
    """`text` is in every field that a list, a report or a hit shows."""
    session = Transcript(f"id/{text}", cwd=f"/code/{text}")
    session.prompt(text + "\u202e\x1b[31m")
    session.reply(text, tool_use(text, text, command=text), model=text)
    session.result(text, text, error=True)
    child = delegate(session, text, text, text)
    session.add("custom-title", customTitle=text)
    whole = Transcript("hostile")
    whole.lines = [line | {"gitBranch": text} for line in (*session.lines, *child.lines)]
    return whole
