"""The web view on the whole history: each page as served, and a large session in Chromium."""

import json
import shutil
import time
from datetime import UTC, datetime
from pathlib import Path

import httpx

from benchmarks.landmarks import Landmarks
from benchmarks.meters import median_ms, percentile, shell, timed
from benchmarks.report import row
from tests.live.sandbox import HOME
from tests.transcripts import Transcript, encode, hook

RUNS = 5
REST_SECONDS = 2  # For the work of starting to finish.
PAUSE_SECONDS = 0.7  # Between live events.
SERVED_MS, READABLE_MS, LIVE_MS = 100, 500, 200
FRAME_MS = 34  # At 60 Hz, one refresh may be missed.
SCROLL = {"seconds": 5, "pixelsPerSecond": 3000}
WINDOW = {"width": 1440, "height": 900}
METERS = Path(__file__).with_name("pages.js")
PATHS = (
    "/",
    "/list",
    "/sessions/LONG",
    "/sessions/HUGE",
    "/activities/CALL",
    "/activities/CALL/context",
    "/entries/1",
    "/search?q=RARE",
    "/search?q=return",
    "/usage",
    "/usage/session",
    "/usage/subagent",
    "/usage/tool",
    "/objectives",
    "/objectives/benchmark",
    "/evidence",
    "/evidence/flow",
    "/evidence/secrets",
    "/evidence/audit",
)


def measure(subject, job):
    marks = Landmarks(job)
    shell("provevi objective open benchmark && provevi up --yes --no-browser")
    status = json.loads(shell("provevi status --json"))
    origin, token = status["otlp"]["endpoint"], status["token"]
    names = {"LONG": marks.long, "HUGE": marks.huge, "CALL": marks.call}
    names["RARE"] = job.truth["planted"][-1]["word"]
    time.sleep(REST_SECONDS)
    served = dict(_served(origin, token, names))
    rows = [row(f"`{path}`, first / later", *ms, under=SERVED_MS) for path, ms in served.items()]
    rows += _in_chromium(origin, token, marks)
    later_ms = {path: later for path, (_, later) in served.items()}
    head = f"In ms. `HUGE` has {marks.huge_mb:.0f} MB"
    return {"head": head, "rows": rows, "later_ms": later_ms}


def _served(origin, token, names):
    headers = {"Authorization": f"Bearer {token}"}
    with httpx.Client(base_url=origin, headers=headers, trust_env=False, timeout=60) as client:

        def get(path):
            client.get(path).raise_for_status()

        get("/healthz")
        for shown in PATHS:
            path = shown
            for name, value in names.items():
                path = path.replace(name, value)
            yield shown, (timed(get, path), median_ms(RUNS, get, path))


def _in_chromium(origin, token, marks):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(base_url=origin, viewport=WINDOW)
        page.add_init_script(path=METERS)
        page.goto(f"/?token={token}")

        def read(session):
            page.goto(f"/sessions/{session}")
            return page.evaluate("meters.readable"), page.evaluate("meters.whole()")

        readable, whole = zip(*(read(marks.huge) for _ in range(1 + RUNS)), strict=True)
        label = "`HUGE` until readable, first / later"
        yield row(label, readable[0], percentile(readable[1:], 50), under=READABLE_MS)
        yield row("… until its timeline has followed", whole[0], percentile(whole[1:], 50))
        frames, blank = page.evaluate("(plan) => meters.scroll(plan)", SCROLL)
        ranks = [percentile(frames, rank) for rank in (50, 95)]
        yield row("… a frame while scrolling, p50 / p95", *ranks, under=FRAME_MS)
        yield row("… the longest frame", max(frames))
        yield row("… frames with a gap still to be filled (%)", 100 * blank / len(frames))
        for name, session in (("LONG", marks.long), ("HUGE", marks.huge)):
            for way, prompt in (("An appended line", _append), ("A hook", _fire)):
                read(session)
                delays = [_until_shown(page, prompt, marks.file(session)) for _ in range(1 + RUNS)]
                label = f"{way} until `{name}` shows it, first / later"
                yield row(label, delays[0], percentile(delays[1:], 50), under=LIVE_MS)
        browser.close()


def _until_shown(page, prepare, file):
    word = f"zqlive{time.time_ns()}"
    emit = prepare(file, word)
    page.evaluate("(word) => meters.expect(word)", word)
    time.sleep(PAUSE_SECONDS)
    start_ms = time.time() * 1000
    emit()
    return page.evaluate("meters.shown") - start_ms


def _append(file, word):
    lines = map(json.loads, reversed(file.read_bytes().splitlines()))
    last = next(line for line in lines if "uuid" in line)
    session = Transcript(file.stem, last["cwd"], datetime.now(UTC))
    line = session.prompt(word, id=word, uuid=word, parentUuid=last["uuid"])

    def emit():
        with file.open("ab") as opened:
            opened.write(encode([line]))

    return emit


def _fire(file, word):
    hooks = json.loads((HOME / ".claude/settings.json").read_text())["hooks"]
    command = hooks["UserPromptSubmit"][0]["hooks"][0]["command"]
    return lambda: shell(command, hook("UserPromptSubmit", file.stem, prompt=word, prompt_id=word))
