"""Sessions that the tests of pages and of exported files share."""

from tests.transcripts import Transcript, tool_use, usage

HOSTILE = (
    "\"'></pre></title></style><script>console.error('ran')</script>"
    "<img src=http://127.0.0.1:1/a.png onerror=console.error(1)><b id=injected style=color:red>"
    " ![image](http://127.0.0.1:1/b.png) [link](javascript:console.error(2)) {{ 7 * 7 }}"
    " \x1b]0;title\x07\x9b\u202e\0\r```\n````\n~~~"
)


def delegate(parent, name, task, answer="Reviewed."):
    """Return the transcript of a subagent that `parent` starts and waits for. It costs $1."""
    parent.reply(tool_use(f"toolu_{name}", "Agent", description=task, prompt=task))
    child = Transcript(parent.session, parent.cwd, parent.clock, agent_id=name)
    child.prompt(task)
    child.reply(answer, model="claude-haiku-4-5-20251001", used=usage(1_000_000, 0))
    parent.result(f"toolu_{name}", "Done.", toolUseResult={"agentId": name})
    return child


def mending():
    """A session with one of most things, and its subagent."""
    main = Transcript()
    main.prompt("Mend the **limit**.")
    main.reply(
        {"type": "thinking", "thinking": "It may be off by one.\n\n" + "Hm. " * 50 + "Surely."},
        "Try this:\n\n```python\ndef limit(): pass\n```",
        tool_use("toolu_1", command="pytest -q"),
        used=usage(1200, 34),
    )
    main.result("toolu_1", "1 failed", error=True)
    edit = {"old_string": "a = 1\nlimit = 10 + a", "new_string": "a = 1\nlimit = 20 + a\nb = 2"}
    main.reply(tool_use("toolu_2", "Edit", file_path="/code/app/limits.py", **edit))
    main.result("toolu_2", "Updated.")
    child = delegate(main, "a1", "Review it.", "The limit looks sound.")
    main.reply("It is mended.", used=usage(2500, 5))
    return main, child


def hostile():
    main = Transcript(cwd=f"/code/{HOSTILE}")
    main.prompt(HOSTILE)
    main.reply(
        {"type": "thinking", "thinking": HOSTILE},
        HOSTILE,
        tool_use("toolu_1", HOSTILE, command=HOSTILE, prompt=HOSTILE, **{HOSTILE: [HOSTILE]}),
        tool_use("toolu_2", "Edit", file_path=HOSTILE, old_string=HOSTILE, new_string=HOSTILE * 2),
        model=HOSTILE,
    )
    main.result("toolu_1", HOSTILE * 100, error=True)
    main.result("toolu_2", HOSTILE)
    child = delegate(main, "a1", HOSTILE, HOSTILE)
    main.add("system", subtype="api_error", error={"formatted": HOSTILE})
    main.add("system", subtype="compact_boundary", compactMetadata={"trigger": HOSTILE})
    main.user(HOSTILE, isCompactSummary=True)
    main.add("custom-title", customTitle=HOSTILE)
    for line in main.lines:
        line |= {"gitBranch": HOSTILE, "version": HOSTILE}
    return main, child


def long(turns, **options):
    session = Transcript(**options)
    for number in range(turns):
        session.turn(f"Step {number}.", f"output {number}", f"Answer {number}.\n\n" + "More. " * 90)
    return session


def find(store, summary, session="s1"):
    """Return the id of the last activity whose summary starts so."""
    found = store.show(session).activities
    return [each.id for each in found if (each.summary or "").startswith(summary)][-1]
