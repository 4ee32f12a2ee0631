import os
import subprocess

import psutil
import pytest

from tests.live import sandbox

pytestmark = pytest.mark.agents


def test_the_sandbox_shares_nothing_with_the_machine():
    assert list(sandbox.HOME.iterdir()) == []
    assert psutil.pids() == [1, os.getpid()]
    assert [name for name, stats in psutil.net_if_stats().items() if stats.isup] == ["lo"]
    assert set(psutil.Process(1).environ()) == set(sandbox.ENVIRONMENT)


def test_the_administrators_folders_are_private_and_empty():
    mounts = {each.mountpoint: each.fstype for each in psutil.disk_partitions(all=True)}
    assert mounts["/etc"] == "overlay"
    for folder in sandbox.MANAGED_SETTINGS:
        assert (mounts[str(folder)], list(folder.iterdir())) == ("tmpfs", [])


def test_a_script_in_the_home_folder_can_import_both_sdks():
    script = sandbox.HOME / "script.mjs"
    script.write_text("""
        import { query } from "@anthropic-ai/claude-agent-sdk";
        import { Codex } from "@openai/codex-sdk";
        console.log(typeof query, typeof new Codex().startThread);
    """)
    assert subprocess.check_output(["node", script], text=True) == "function function\n"
