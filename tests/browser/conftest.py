"""Chromium, signed in to a real recorder. A test fails on any fault that its browser reports.

The pages' policy forbids `eval`, which `page.wait_for_function` needs: wait with `expect`.
"""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from provevi.api import recording
from provevi.api.importing import import_files
from provevi.capture import address
from tests.browser.rig import DESKTOP, Faults
from tests.processes import eventually, recorder

PATIENCE_MS = 20_000


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.browser)


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    from playwright.sync_api import expect, sync_playwright

    if not (program := shutil.which(os.environ.get("CHROMIUM", "chromium"))):
        pytest.fail("Install chromium, or name its program in CHROMIUM.")
    expect.set_options(timeout=PATIENCE_MS)
    clean = {"HOME": str(tmp_path_factory.mktemp("browser")), "PATH": os.environ["PATH"]}
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=program, env=clean)
        yield launched
        launched.close()


@pytest.fixture
def faults():
    found = Faults()
    yield found
    assert not found, "\n".join(found)


@pytest.fixture
def visit(browser, faults):
    """Open an address in a browser context of its own. Later addresses can be relative."""
    with ExitStack() as contexts:

        def new_page(url, **options):
            origin = f"http://{urlsplit(url).netloc}"
            usual = {"viewport": DESKTOP, "timezone_id": "UTC", "locale": "en-GB"}
            context = browser.new_context(base_url=origin, **usual | options)
            contexts.enter_context(context)
            context.set_default_timeout(PATIENCE_MS)
            context.grant_permissions(["clipboard-read", "clipboard-write"])
            faults.watch(context, origin)
            page = context.new_page()
            page.goto(url)
            return page

        yield new_page


@pytest.fixture
def origin(home):
    """Where the scratch user's recorder serves. It follows `~/.claude` and `~/.codex`."""
    recording.start(home)
    return address.url(eventually(lambda: recorder(home).port))


@pytest.fixture
def page(origin, visit, home):
    """Signed in, at the list of sessions."""
    return visit(f"{origin}/?token={home.api_token}")


@pytest.fixture
def project(user):
    """A folder of transcripts that the recorder follows."""
    return user / ".claude/projects/-code-app"


@pytest.fixture
def record(store, project):
    """Write transcripts or rollouts, and return once they are in the store."""

    def write_and_import(*transcripts):
        for transcript in transcripts:
            transcript.write(project)
        import_files(store, [project])

    return write_and_import
