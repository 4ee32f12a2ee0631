"""`provevi record` as a part of a pipe, and the bytes that it keeps."""

import json
import os
import random
import resource
import signal
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provevi import limits, losses
from provevi.agents.registry import ADAPTERS
from provevi.api import importing
from provevi.api.streaming import Recording
from provevi.capture import spool
from provevi.capture.stream_lines import Lines
from provevi.errors import Unreadable
from provevi.ledger.ledger import Ledger
from provevi.model.facts import Fact
from provevi.model.records import Origin, Record
from tests.streams.build import (
    KEY,
    START_MS,
    Server,
    claude,
    counts,
    exec_run,
    init,
    record,
    stored,
    stream_of,
)
from tests.transcripts import Transcript, encode

STREAM = encode(stream_of(Transcript().turn(), partials=True))
ODD = [b"Warning: not JSON", b"\xff\xfe\x00\x01", b'{"type": "new"}\r', b"x" * 3_000_000, b'{"cut']


def pipe(cli, data, *words, **options):
    process = cli.start("record", *words or ["claude-code"], **options)
    out, err = process.communicate(data, timeout=100)
    return process.returncode, out, err.decode()


def echo(process, data):
    process.stdin.write(data)
    process.stdin.flush()
    assert process.stdout.read(len(data)) == data


def test_any_bytes_pass_unchanged_and_are_kept_with_their_session(cli, store):
    data = b"\n".join([ODD[0], b"", STREAM, *ODD[1:]])

    assert pipe(cli, data) == (0, data, "")

    records = stored(store)
    assert [each.data for each in records] == [ODD[0], *STREAM.splitlines(), *ODD[1:]]
    assert {each.origin.session for each in records} == {"s1"}
    assert importing.unread_entries(store)[:2] == (4, 1)
    assert counts(store) == (1, 2, 1, 0, 20, 10)


def test_half_a_line_passes_while_the_ledger_is_locked(cli, store):
    with store.ledger.writing():
        process = cli.start("record", "claude-code")
        echo(process, STREAM[:10])
        echo(process, STREAM[10:])
        process.stdin.close()
        assert process.stdout.read() == b""

    assert process.wait(100) == 0
    assert len(stored(store)) == STREAM.count(b"\n")


def test_batches_that_wait_in_the_spool_keep_their_order(store):
    with store.ledger.writing():
        recording = Recording("claude-code", pytest.fail)
        for line in STREAM.splitlines(keepends=True)[:5]:
            recording.write(line, START_MS)
            recording.sync(100)
        assert len(spool.waiting(store.home)) == 5
    recording.close()

    assert [each.data for each in stored(store)] == STREAM.splitlines()[:5]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [("config.toml", "[privacy\n", "config.toml is broken"), ("secret.key", "", "is damaged")],
)
def test_a_fault_in_recording_is_a_warning_and_a_noted_loss(cli, home, name, content, cause):
    Ledger(home).close()
    (home.path / name).write_text(content)

    status, out, err = pipe(cli, STREAM)

    assert (status, out, err.count("\n")) == (0, STREAM, 1)
    assert cause in err
    assert "lines of a stream were lost" in losses.noted(home.path)[0].what


def test_with_a_damaged_ledger_the_lines_wait_in_the_spool(cli, home):
    Ledger(home).close()
    home.ledger.write_bytes(b"no database" * 1000)

    assert pipe(cli, STREAM)[:2] == (0, STREAM)

    deliveries = [spool.load(path.read_bytes()) for path in spool.waiting(home)]
    assert [each.data for found in deliveries for each in found.records] == STREAM.splitlines()


def test_a_full_disk_breaks_no_pipe(cli, store):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    status, out, err = pipe(cli, STREAM, preexec_fn=fill)

    assert (status, out) == (0, STREAM)
    assert "Lines of the stream weren't recorded" in err


def test_lines_outlast_a_fault_that_passes(store):
    store.home.config.write_text("[privacy\n")
    recording = Recording("claude-code", pytest.fail)
    recording.write(STREAM)
    recording.sync(100)
    store.home.config.unlink()

    recording.close()

    assert [each.data for each in stored(store)] == STREAM.splitlines()


def test_recording_goes_on_when_nobody_reads_any_more(cli, store):
    process = cli.start("record", "claude-code")
    echo(process, STREAM[:100])
    process.stdout.close()
    process.stdin.write(STREAM[100:])
    process.stdin.close()

    assert (process.wait(100), process.stderr.read()) == (0, b"")
    assert [each.data for each in stored(store)] == STREAM.splitlines()


def test_a_stdout_that_was_never_open_is_no_obstacle(cli, store):
    assert pipe(cli, STREAM, preexec_fn=lambda: os.close(1)) == (0, b"", "")

    assert [each.data for each in stored(store)] == STREAM.splitlines()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="only Linux has it")
def test_a_stdout_that_is_full_is_an_error_but_loses_nothing(cli, store):
    with open("/dev/full", "wb") as full:
        status, _, err = pipe(cli, STREAM, stdout=full)

    assert (status, "No space left" in err) == (1, True)
    assert [each.data for each in stored(store)] == STREAM.splitlines()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_loses_nothing_and_lets_the_agent_finish(cli, store, number):
    process = cli.start("record", "claude-code")
    echo(process, STREAM)
    process.send_signal(number)
    echo(process, b"last words")
    if number == signal.SIGINT:
        process.stdin.close()

    assert (process.wait(100), process.stderr.read()) == (-number, b"")
    assert [each.data for each in stored(store)] == [*STREAM.splitlines(), b"last words"]


def test_a_saved_stream_is_from_when_it_was_written(cli, store, user):
    saved = user / "saved"
    saved.write_bytes(encode(exec_run("ls")))
    os.utime(saved, ns=(0, START_MS * 1_000_000))

    with saved.open("rb") as file:
        assert pipe(cli, None, "codex", stdin=file, stdout=subprocess.DEVNULL)[0] == 0

    assert {each.origin.received_ms for each in stored(store)} == {START_MS}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_wide_text_passes_and_is_refused_as_its_secrets_wouldnt_be_found(cli, store, encoding):
    data = encode(exec_run(f"echo {KEY}")).decode().encode(encoding)

    status, out, err = pipe(cli, data, "codex")

    assert (status, out, err.count("\n"), stored(store)) == (0, data, 1, [])
    assert "UTF-8" in err


@pytest.mark.parametrize(
    ("agent", "data", "advice"),
    [
        ("codex", STREAM, "provevi record claude-code"),
        ("claude-code", encode(exec_run("ls")), "provevi record codex"),
        ("claude-code", json.dumps(init(), indent=2).encode(), "jq -c"),
        ("codex", encode(exec_run("ls")[1:]), "from its first line"),
    ],
    ids=["Claude Code's", "Codex's", "pretty", "headless"],
)
def test_a_stream_that_cant_be_read_is_kept_and_the_cause_is_named(store, agent, data, advice):
    (warning,) = record(agent, data)

    assert advice in warning
    assert [each.data for each in stored(store) if each.data] == data.splitlines()


def test_a_server_that_was_asked_about_no_thread_is_no_cause_for_a_warning(store):
    assert record("codex", [{"id": 1, "result": {"models": []}}]) == []


def test_a_commands_stream_is_recorded_and_its_status_kept(cli, store):
    assert pipe(cli, STREAM, "claude-code", "--", "sh", "-c", "cat; exit 3") == (3, STREAM, "")

    assert [each.data for each in stored(store)] == STREAM.splitlines()
    assert pipe(cli, b"", "codex", "--", "no-such-program")[0] == 127


@pytest.mark.parametrize("killed", ["server", "record"])
def test_a_client_sees_its_servers_death_and_both_ways_are_recorded(cli, store, killed):
    server = 'echo $$ >&2; read -r line; echo "$line"; read -r line'
    process = cli.start("record", "codex", "--", "sh", "-c", server, "app-server")
    pid, line = int(process.stderr.readline()), encode(Server().start().lines)
    echo(process, line)

    os.kill(pid if killed == "server" else process.pid, signal.SIGTERM)

    assert (process.stdout.read(), process.wait(100)) == (b"", -signal.SIGTERM)
    assert [each.data for each in stored(store)] == [line.strip()] * 2


def test_a_process_that_the_command_leaves_isnt_waited_for(cli):
    process = cli.start("record", "codex", "--", "sh", "-c", "exec 3<&0; cat <&3 &")

    assert (process.stdout.read(), process.wait(100)) == (b"", 0)
    process.stdin.close()


def test_an_unknown_agent_is_a_wrong_call(cli):
    assert "claude-code, codex" in cli("record", "clod", status=2).stderr


def test_a_line_past_the_limit_is_cut_and_says_so(store, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", 1000)

    record("claude-code", [init()], *[b"word " * 100] * 9, b"\n", [claude("keep_alive")])

    sizes = [(len(each.data), each.origin.full_bytes) for each in stored(store)]
    assert (len(sizes), sizes[1]) == (3, (1000, 4500))


def test_lines_that_never_get_a_session_dont_pile_up(store, monkeypatch):
    monkeypatch.setattr(limits, "STREAM_WAITING_BYTES", 1000)
    recording = Recording("codex", print)

    recording.write(b"no stream at all\n" * 100)
    recording.sync(100)

    assert len(stored(store)) > 90
    recording.close()
    assert len(stored(store)) == 100


@given(st.lists(st.binary(max_size=8).map(lambda data: data.replace(b"\x01", b"\n"))))
def test_lines_are_the_same_however_the_bytes_arrive(chunks):
    lines = Lines()
    found = [line for chunk in chunks for line in lines.feed(chunk)] + list(lines.finish())

    assert found == [(line, None) for line in b"".join(chunks).split(b"\n") if line.strip()]


def damaged(chance, value):
    """Put something else in the place of one part of decoded JSON."""
    if isinstance(value, dict) and value and chance.random() < 0.85:
        name = chance.choice(list(value))
        return value | {name: damaged(chance, value[name])}
    return chance.choice([None, 7, -1, "", "odd", [], [{}], [7], {}, {"id": {}}, True])


def server_lines():
    server = Server().start().begin(10).tell("item/agentMessage/delta", itemId="a", delta="Hi")
    server.item("agentMessage", "a", text="Hi").item("commandExecution", "exec-1", command="ls")
    server.item("collabAgentToolCall", "b", tool="spawnAgent", receiverThreadIds=["child"])
    return server.spend(1, 1, "resp_1").end().lines


@pytest.mark.parametrize(
    ("agent", "messages"),
    [
        ("claude-code", stream_of(Transcript().turn(), partials=True)),
        ("codex", exec_run("ls", total={"input_tokens": 1})),
        ("codex", server_lines()),
    ],
)
def test_odd_values_cost_no_line_and_texts_need_no_state(agent, messages):
    adapter = ADAPTERS[agent]

    def texts(reader, line):
        origin = Origin(agent, "stream", line.format, "", line.session, received_ms=START_MS)
        try:
            facts = reader.read(Record(origin, line.data))
        except Unreadable:
            return None
        return [text for fact in facts if isinstance(fact, Fact) for text in fact.texts]

    for chance in map(random.Random, range(300)):
        odd = [damaged(chance, each) if chance.random() < 0.3 else each for each in messages]
        splitter, readers = adapter.splitter(), {}
        lines = [line for data in encode(odd).splitlines() for line in splitter.take(data)]
        lines += splitter.finish()
        assert len([line for line in lines if line.data]) == len(messages)
        for line in lines:
            kind = adapter.reader(line.format)
            reader = readers.setdefault((line.session, kind), kind())
            assert texts(reader, line) == texts(kind(), line)
