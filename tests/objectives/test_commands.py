import signal
from datetime import UTC, datetime

import pytest

from provevi.api import objectives
from tests import feed
from tests.transcripts import Transcript

WAITING = ("sh", "-c", "echo up; exec sleep 60")


def test_open_show_close_and_list(cli, store, tmp_path):
    assert "is open, since" in cli("objective", "open", "ENG-1", "--title", "Fix [b]it").stdout
    assert "also counts towards ENG-1" in cli("objective", "open", "ENG-2").stderr
    feed.files(store, tmp_path, Transcript(start=datetime.now(UTC)).turn("Mend the gate."))

    shown = cli("objective", "show", "ENG-1", "--full").stdout
    assert all(words in shown for words in ("Fix [b]it", "Mend the gate.", "Bash", "for ENG-2"))
    assert cli.json("objective", "show", "ENG-1")["totals"] == cli.json("usage")["totals"]
    assert "closed as done" in cli("objective", "close", "ENG-1", "--result", "done").stdout
    rows = [line.split()[:2] for line in cli("objective", "list").stdout.splitlines()[1:]]
    assert rows == [["ENG-2", "open"], ["ENG-1", "done"]]
    assert "No objective" in cli.json("objective", "show", "nothing", status=1)["error"]


@pytest.mark.parametrize(
    ("command", "status", "result"),
    [
        (["true"], 0, "done"),
        (["sh", "-c", "exit 3"], 3, "cancelled"),
        (["/none"], 127, "cancelled"),
    ],
)
def test_a_run_closes_as_its_command_ends(cli, store, command, status, result):
    cli("run", "--objective", "A", "--", *command, status=status)
    (found,) = objectives.show(store, "A").ranges
    assert (found.result, found.exit_status) == (result, status)


@pytest.mark.parametrize(
    ("sent", "result"),
    [(signal.SIGINT, "cancelled"), (signal.SIGTERM, "shutdown"), (signal.SIGKILL, "shutdown")],
)
def test_a_run_that_is_stopped_leaves_nothing_open(cli, store, sent, result):
    def heed():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with cli.start("run", "--objective", "A", "--", *WAITING, preexec_fn=heed) as process:
        process.stdout.readline()
        assert objectives.show(store, "A").state == "open"
        process.send_signal(sent)
        process.communicate(timeout=60)

    assert process.returncode == -sent
    assert [each.result for each in objectives.show(store, "A").ranges] == [result]


def test_a_run_leaves_open_what_was_open_before(cli, store):
    objectives.open(store, "A", "Ship it")
    cli("run", "--objective", "A", "--", "true")
    found = objectives.show(store, "A")
    assert (found.state, found.title, len(found.ranges)) == ("open", "Ship it", 1)


def test_a_wrong_id_stops_a_run_but_a_broken_store_does_not(cli, home):
    assert cli("run", "--objective", "", "--", "echo", "ran", status=2).stdout == ""
    home.create()
    home.config.write_text("[privacy")
    done = cli("run", "--objective", "A", "--", "echo", "ran")
    assert done.stdout == "ran\n" and "objective may not be opened" in done.stderr
