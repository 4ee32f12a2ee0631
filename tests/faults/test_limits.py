"""Records, settings and questions just past each limit, and far past it, under a cap."""

import gzip
import os
import time

import msgspec
import pytest
import zstandard

from provevi import config, install, limits
from provevi.agents.registry import ADAPTERS
from provevi.api import blame, importing, receiving
from provevi.api.erasing import secret
from provevi.api.streaming import Recording
from provevi.api.verifying import verifying
from provevi.capture import hook_client
from provevi.capture.otlp.codec import JSON, PROTOBUF
from provevi.documents import highlighting, prose
from provevi.errors import ProveviError, TooLarge, WrongCall
from provevi.home import Home
from provevi.install.files import LeftAlone
from provevi.limits import MIB
from provevi.sync import joining, wire
from tests import feed
from tests.capture.test_otlp_codec import field
from tests.export import test_spans
from tests.faults import caps
from tests.faults.caps import FAR_BYTES, past, write
from tests.fuzz import test_findings
from tests.genai import program
from tests.install.machine import Machine
from tests.transcripts import Transcript, encode, hook, tool_use

pytestmark = pytest.mark.faults

capped = caps.capped
test_a_deep_tree = test_findings.test_a_chain_past_the_deepest_level_keeps_its_order_and_its_total


def two_turns():
    talk = Transcript().turn().turn()
    return encode(talk.lines[:5]), encode(talk.lines[5:])


def costs_only_itself(store, path, said):
    (notice,) = importing.import_files(store, [path]).notices
    assert said in notice.what
    assert (feed.totals(store).prompts, verifying.verify(store).ok) == (2, True)


@past(limits.RECORD_BYTES, FAR_BYTES)
def test_a_long_line(store, tmp_path, size):
    before, after = two_turns()
    path = write(tmp_path / "s1.jsonl", before, len(before) + size, b"\n" + after)
    costs_only_itself(store, path, f"{size:,} bytes, kept only in part")


def with_input(folder, value):
    before, after = two_turns()
    line = encode([Transcript().reply(tool_use("t1", command="VALUE"), id="odd")])
    (path := folder / "s1.jsonl").write_bytes(before + line.replace(b'"VALUE"', value) + after)
    return path


@past(limits.RECORD_VALUES, 80_000_000)
def test_a_line_of_many_values(store, tmp_path, size):
    path = with_input(tmp_path, b"[" + b"{}," * (size // 2) + b"{}]")
    costs_only_itself(store, path, "over 5,000,000 JSON values")


@past(limits.RECORD_DEPTH, 4_000_000)
def test_a_deep_line(store, tmp_path, size):
    path = with_input(tmp_path, b"[" * size + b"]" * size)
    costs_only_itself(store, path, "nested more than 500 deep")


@past(2 * limits.FREE_BYTES, 64 * FAR_BYTES)
def test_a_compressed_file(store, tmp_path, size):
    filler = zstandard.compress(b" " * (16 * MIB - 1) + b"\n")
    path = tmp_path / "rollout-2026-09-01T10-00-00-01900000-0001-7000-8000-000000000000.jsonl.zst"
    meta = {"type": "session_meta", "payload": {"id": path.name[28:64], "cwd": "/code/app"}}
    path.write_bytes(zstandard.compress(encode([meta])) + filler * (size // (16 * MIB)))

    notices = importing.import_files(store, [path]).notices

    assert any("over 1,000 times its size" in each.what for each in notices)
    assert len(feed.records(store)) == 1


@past(limits.RECORD_BYTES, FAR_BYTES)
def test_a_raw_body(store, size):
    path = write(store.home.inbox("claude-code") / "r.response.json", b'{"id": "m"', size)
    os.utime(path, (time.time() - 100,) * 2)
    store.refresh()

    (record,) = feed.records(store)
    assert (record.origin.full_bytes, path.exists()) == (size, False)


@past(limits.RECORD_BYTES, FAR_BYTES)
def test_a_line_of_a_stream(store, size):
    start = b'{"type": "system", "subtype": "init", "session_id": "s1", "cwd": "/code/app"}\n'
    chunks = [start, *[b"word " * (MIB // 8) + b" " * (3 * MIB // 8)] * (size // MIB)]
    chunks.append(b"x" * (size % MIB) + b"\n")

    passed = Recording("claude-code", pytest.fail, home=store.home).passing(chunks)

    assert sum(map(len, passed)) == len(start) + size + 1
    assert [each.origin.full_bytes for each in feed.records(store)] == [None, size]


@past(limits.STREAM_WAITING_BYTES, FAR_BYTES)
def test_a_stream_that_cannot_be_written(tmp_path, size):
    (tmp_path / "file").touch()
    start = b'{"type": "system", "subtype": "init", "session_id": "s1", "cwd": "/code/app"}\n'
    chunks, warnings = [start, *[b" " * (MIB - 3) + b"{}\n"] * -(-size // MIB)], []

    passed = Recording("claude-code", warnings.append, home=Home(tmp_path / "file/store"))

    assert sum(map(len, passed.passing(chunks))) == sum(map(len, chunks))
    assert len(warnings) == 1


@past(hook_client.PAYLOAD_BYTES, FAR_BYTES)
def test_a_hook_payload(store, cli, tmp_path, size):
    store.home.stopped.touch()
    with write(tmp_path / "payload", hook("Stop")[:-1], size).open("rb") as payload:
        process = cli.start("hook", "claude-code", stdin=payload)
        assert (process.communicate()[0], process.returncode) == (b"", 0)
    store.refresh()

    assert [(r.origin.session, r.origin.full_bytes) for r in feed.records(store)] == [("s1", size)]


def logs(records):
    return b'{"resourceLogs":[{"scopeLogs":[{"logRecords":[%b]}]}]}' % records


def deep_protobuf(depth):
    value = b""
    for _ in range(depth // 2):
        value = field(5, field(1, value))
    return field(1, field(2, field(2, field(5, value))))


def gzipped(size):
    return gzip.compress(b" " * (size // 16 + 1), 1) * 16


REQUESTS = {
    "bytes": (lambda n: b" " * n, JSON, "", limits.OTLP_BYTES, 512 * MIB, "is over"),
    "gzip": (gzipped, JSON, "gzip", limits.OTLP_BYTES, FAR_BYTES, "is over"),
    "members": (
        lambda n: gzip.compress(b"") * n,
        JSON,
        "gzip",
        limits.OTLP_GZIP_MEMBERS,
        10**6,
        "follows",
    ),
    "values": (
        lambda n: logs(b'{"a":[%b0]}' % (b"0," * n)),
        JSON,
        "",
        limits.OTLP_VALUES,
        3 * 10**7,
        "values",
    ),
    "fields": (
        lambda n: field(1, field(1, b"\x0a\0" * n)),
        PROTOBUF,
        "",
        limits.OTLP_VALUES,
        10**7,
        "values",
    ),
    "items": (
        lambda n: logs(b",".join([b"{}"] * n)),
        JSON,
        "",
        limits.OTLP_ITEMS,
        900_000,
        "logRecords",
    ),
    "depth": (
        lambda n: b'{"a":' * n + b"{}" + b"}" * n,
        JSON,
        "",
        limits.OTLP_DEPTH,
        10**6,
        "nested",
    ),
    "layers": (deep_protobuf, PROTOBUF, "", limits.OTLP_DEPTH, 50_000, "valid protobuf"),
}


@pytest.mark.parametrize("is_far", [False, True], ids=["just", "far"])
@pytest.mark.parametrize("name", REQUESTS)
def test_an_otlp_request(store, name, is_far):
    body, kind, encoding, limit, far, said = REQUESTS[name]
    with pytest.raises((TooLarge, WrongCall), match=said):
        receiving.receive(store, "logs", body(far if is_far else limit + 1), kind, encoding)
    assert feed.records(store) == []


@past(limits.ATTRIBUTE_VALUES, 20_000_000)
def test_an_attribute_of_many_values(store, size):
    said = {"gen_ai.input.messages": "[" + "{}," * (size // 2) + '"heron"]'}
    program.send(store, program.chat(attributes=said))
    assert feed.totals(store).model_calls == 1


def test_a_trace_that_is_one_long_chain(store):
    spans = [program.agent()]
    for _ in range(limits.TRACE_SPANS // 2):
        spans += [program.chat(spans[-1]), program.agent(spans[-1])]
    program.send(store, *spans)

    assert store.show(program.TRACE).activities[0].tokens.total == 15 * limits.TRACE_SPANS // 2


def test_a_patch_of_a_long_name():
    command = f"git apply <<END\n--- a\n+++ {'a' * MIB}\nEND"
    assert ADAPTERS["claude-code"].edits("Bash", {"command": command}) == []


def test_many_values_in_a_text_that_holds_json():
    given = {"TargetFile": "a.py", "ReplacementChunks": "[" + "{}," * 30_000_000 + "{}]"}
    (action,) = ADAPTERS["antigravity"].edits("multi_replace_file_content", given)
    assert action.path == "a.py"


def refuses_settings(machine, agent, make, said):
    plans = ADAPTERS[agent].plans(machine.wiring, "user", machine.project)
    for plan in plans:
        plan.path.parent.mkdir(parents=True, exist_ok=True)
        make(plan.path)
        before = plan.path.stat()
        with pytest.raises(LeftAlone, match=said):
            install.prepare_setup(
                machine.home, ADAPTERS[agent].plans(machine.wiring, "user", machine.project)
            )
        ADAPTERS[agent].obstacles(machine.project)
        assert plan.path.stat().st_mtime_ns == before.st_mtime_ns
        plan.path.unlink()


@past(limits.SETTINGS_BYTES, FAR_BYTES)
@pytest.mark.parametrize("agent", ADAPTERS)
def test_large_settings(tmp_path, agent, size):
    refuses_settings(Machine(tmp_path), agent, lambda path: write(path, b"", size), "than 4 MiB")


@pytest.mark.parametrize("piece", [b"[", b'{"a":', b"/* ", b"a."])
@pytest.mark.parametrize("agent", ["codex", "gemini-cli"])
def test_settings_that_never_close(tmp_path, agent, piece):
    def make(path):
        start = b"" if piece == b"a." else b"a = " if path.suffix == ".toml" else b'{"a": '
        path.write_bytes(start + piece * 300_000)

    refuses_settings(Machine(tmp_path), agent, make, "not valid|too deeply nested")


@past(limits.CONFIG_DEPTH, 1_000_000)
def test_a_long_key_in_the_config(tmp_path, size):
    (path := tmp_path / "config.toml").write_text(".".join("a" * size) + " = 1")
    with pytest.raises(config.ConfigError, match="nested more than 50 deep"):
        config.load(path)


@past(limits.QUERY_CHARACTERS, 100 * MIB)
def test_a_query(store, size):
    with pytest.raises(WrongCall, match="1000 characters"):
        feed.search(store, "a" * size)


@past(limits.BLAMED_BYTES, FAR_BYTES)
def test_a_blamed_file(store, tmp_path, size):
    with pytest.raises(TooLarge, match="16 MiB"):
        blame.blame(store, write(tmp_path / "large.py", b"a = 1\n", size), 1)


@past(limits.SECRETS_FILE_CHARACTERS, FAR_BYTES)
def test_a_long_file_of_secrets(store, tmp_path, size):
    with pytest.raises(WrongCall, match="over 1,000,000 characters"):
        secret.in_file(store, write(tmp_path / "secrets", b"swordfish\n", size), "It leaked")


@past(limits.ERASED_SECRETS, 50_000)
def test_many_secrets(store, tmp_path, size):
    (path := tmp_path / "secrets").write_text("".join(f"secret-{n}\n" for n in range(size)))
    with pytest.raises(WrongCall, match="1 to 200 lines"):
        secret.in_file(store, path, "They leaked")


@past(limits.ERASURE_REASON_CHARACTERS, 100 * MIB)
def test_the_reason_for_an_erasure(store, tmp_path, size):
    (path := tmp_path / "secrets").write_text("swordfish")
    with pytest.raises(WrongCall, match="at most 2,000 characters"):
        secret.in_file(store, path, "a" * size)


@past(limits.ACCEPT_CHARACTERS, 100 * MIB)
def test_the_reason_for_another_history(store, size):
    with pytest.raises(WrongCall, match="at most 1,000 characters"):
        joining.sync(store, "a" * size)


@past(limits.SPAN_ENTRIES, 5_000_000)
def test_the_entries_of_a_span(size):
    turn = test_spans.activity("turn", None, "turn", "prompt", entries=[*range(size)])

    found = test_spans.attributes(test_spans.spans(test_spans.tree(turn))["turn"])

    assert found["provevi.entries"] == [*range(limits.SPAN_ENTRIES)]
    assert found["provevi.entries_left_out"] == size - limits.SPAN_ENTRIES


@pytest.mark.parametrize("times", [1, 100], ids=["just", "far"])
@pytest.mark.parametrize(
    ("piece", "limit"),
    [("*", limits.PROSE_CHARACTERS), ("[", limits.PROSE_BRACKETS), ("|", limits.PROSE_CELLS)],
)
def test_a_reply(piece, limit, times):
    assert not prose.render(piece * limit).startswith('<p class="plain">')
    assert prose.render(text := piece * (limit * times + 1)) == f'<p class="plain">{text}</p>'


@past(limits.CODE_LINE_CHARACTERS, 10 * MIB)
def test_a_line_of_code(size):
    assert highlighting.block(line := "# " + "a" * (size - 2), "python") == line


@past(limits.CODE_CHARACTERS, 10 * MIB)
def test_much_code(size):
    assert highlighting.block("# a\n" * (size // 4) + "# last", "python").endswith("# last")


def refuses_batch(packed, said):
    with pytest.raises(ProveviError, match=said):
        wire.decode(msgspec.msgpack.encode(["", packed]))


@past(limits.BATCH_BYTES, FAR_BYTES)
def test_a_large_batch(size):
    packer = zstandard.ZstdCompressor(1).compressobj(size)
    parts = [packer.compress(bytes(min(MIB, size - at))) for at in range(0, size, MIB)]
    refuses_batch(b"".join([*parts, packer.flush()]), "at most 144 MiB")


def shares(count, bodies, kin):
    share = msgspec.Raw(msgspec.msgpack.encode([[[0, None, b""]] * bodies, ["ab"] * kin]))
    return zstandard.compress(msgspec.msgpack.encode({"shares": [share] * count}))


@past(limits.BATCH_ENTRIES, 28_000_000)
def test_the_bodies_of_a_batch(size):
    refuses_batch(shares(-(-size // 10_000), 10_000, 0), "at most 20,000 bodies")


@past(limits.BATCH_KIN, 45_000_000)
def test_the_kin_of_a_batch(size):
    refuses_batch(shares(-(-size // 10_000), 1, 10_000), "1,000,000 related sessions")
