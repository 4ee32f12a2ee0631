import base64
import hashlib
import hmac
import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, timezone
from typing import Any, get_args

import pytest
from google.protobuf.json_format import ParseDict
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from provevi.export import spans as mapping
from provevi.export import wire
from provevi.export.attributes import Style
from provevi.export.content import ContentMode, Veil
from provevi.model.delivery import Excerpt, Measure, SpanId
from provevi.model.facts import Kind
from provevi.model.views import Activity, Session, SessionTree, Tokens

KEY = b"k" * 32
START = datetime(2026, 12, 30, 12, 0, 0, 123000, UTC)
START_NS = 1_798_632_000_123_000_000
SECOND_NS = 10**9
TOKENS = Tokens(input_uncached=10, cache_read=200, cache_write=3000, output=50, reasoning=20)
ARGUMENTS = '{"file_path": "/PRIVATE/a.py", "limit": 5, "answers": {"PRIVATE?": ["PRIVATE", true]}}'


def at(seconds: int) -> datetime:
    return START + timedelta(seconds=seconds)


def activity(id: str, parent: str | None, kind: Kind, name: str, **fields: Any) -> Activity:
    usual = {"summary": "PRIVATE summary", "started_at": at(1), "ended_at": at(2), "status": "ok"}
    usual |= {"depth": 0, "routes": ["file", "hook"], "entries": [4, 7]}
    return Activity(id=id, parent=parent, kind=kind, name=name, **usual | fields)


def tree(*activities: Activity, agent: str = "claude-code") -> SessionTree:
    session = Session(
        id="session-1",
        agent=agent,
        project="/home/PRIVATE",
        title="PRIVATE title",
        started_at=START,
        last_active_at=at(9),
        models=[],
        agent_version="2.1.0",
        branch="PRIVATE",
    )
    return SessionTree(session, list(activities), None)


WORK = tree(
    activity("start", None, "event", "session_start", details={"source": "startup"}),
    activity(
        "turn",
        None,
        "turn",
        "prompt",
        tokens=TOKENS,
        cost_usd=0.25,
        content={"prompt": "PRIVATE 設定"},
    ),
    activity(
        "call",
        "turn",
        "model_call",
        "claude-opus-5-6",
        tokens=TOKENS,
        cost_usd=0.25,
        details={"response_id": "msg_1", "stop_reason": "tool_use", "first_token_ms": 250},
        content={"answer": "PRIVATE answer", "thinking": "PRIVATE thought"},
    ),
    activity(
        "task",
        "turn",
        "tool_call",
        "Agent",
        details={"call_id": "toolu_1", "decision": "allowed", "decision_reason": "PRIVATE"},
        content={"input": ARGUMENTS, "output": "PRIVATE output"},
    ),
    activity("helper", "task", "subagent", "Explore", content={"prompt": "PRIVATE task"}),
    activity(
        "read", "helper", "tool_call", "Read", status="denied", content={"output": "PRIVATE no"}
    ),
    activity("again", None, "turn", "command", status="interrupted"),
    activity(
        "refused",
        "again",
        "model_call",
        "claude-opus-5-6",
        status="error",
        details={"http_status": 529, "error": "PRIVATE error", "stop_reason": "PRIVATE reason"},
    ),
    activity(
        "end",
        None,
        "event",
        "session_end",
        details={"reason": "/PRIVATE/path", "cwd": "PRIVATE"},
        content={"output": "PRIVATE note"},
    ),
)


def group(tree: SessionTree, style: Style, provider: str = "anthropic", server: str | None = None):
    due = {
        each.id: {field: Measure.of(text) for field, text in (each.content or {}).items()}
        for each in tree.activities
    }
    found = mapping.spans(Excerpt(tree.session, provider, server, tree.activities, due), style)
    return mapping.resource(tree.session, style), [span for _, span in found]


def export(*trees: SessionTree, mode: ContentMode = "omit", key: bytes = KEY) -> bytes:
    return b"".join(wire.to_json("spans", [group(t, Style(Veil(mode, key))) for t in trees]))


def parse(data: bytes) -> ExportTraceServiceRequest:
    """Parse strictly, once the ids are in the base64 that protobuf's own JSON uses."""

    def convert_ids(message: dict[str, Any]) -> dict[str, Any]:
        for name, size in (("traceId", 16), ("spanId", 8), ("parentSpanId", 8)):
            if name in message:
                raw = bytes.fromhex(message[name])
                assert len(raw) == size
                message[name] = base64.b64encode(raw).decode()
        return message

    return ParseDict(json.loads(data, object_hook=convert_ids), ExportTraceServiceRequest())


def attributes(holder: Any) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if value.HasField("array_value"):
            return [plain(item) for item in value.array_value.values]
        return getattr(value, value.WhichOneof("value"))

    return {attribute.key: plain(attribute.value) for attribute in holder.attributes}


def spans(tree: SessionTree, mode: ContentMode = "omit") -> dict[str, Span]:
    found = parse(export(tree, mode=mode)).resource_spans[0].scope_spans[0].spans
    return {attributes(span)["provevi.activity.id"]: span for span in found}


def test_each_turn_is_a_trace_with_subagents_under_their_call() -> None:
    found = spans(WORK)
    ids = {span.span_id: id for id, span in found.items()}
    roots = {span.trace_id: id for id, span in found.items() if not span.parent_span_id}

    assert [(s.name, ids.get(s.parent_span_id), roots[s.trace_id]) for s in found.values()] == [
        ("session_start", None, "start"),
        ("invoke_agent claude-code", None, "turn"),
        ("chat claude-opus-5-6", "turn", "turn"),
        ("execute_tool Agent", "turn", "turn"),
        ("invoke_agent Explore", "task", "turn"),
        ("execute_tool Read", "helper", "turn"),
        ("invoke_agent claude-code", None, "again"),
        ("chat claude-opus-5-6", "again", "again"),
        ("session_end", None, "end"),
    ]
    assert [id for id, s in found.items() if s.kind == Span.SPAN_KIND_CLIENT] == ["call", "refused"]
    assert {attributes(s)["gen_ai.conversation.id"] for s in found.values()} == {"session-1"}
    assert attributes(found["task"])["gen_ai.transfer.target.name"] == "Explore"
    assert attributes(found["task"])["gen_ai.tool.call.id"] == "toolu_1"
    assert attributes(found["read"])["gen_ai.agent.name"] == "Explore"
    assert attributes(found["start"])["provevi.source"] == "startup"


def test_a_model_span_follows_the_conventions() -> None:
    found = attributes(spans(WORK)["call"])
    assert {key: v for key, v in found.items() if not re.search("length|hash", key)} == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "anthropic",
        "gen_ai.agent.name": "claude-code",
        "gen_ai.conversation.id": "session-1",
        "gen_ai.request.model": "claude-opus-5-6",
        "gen_ai.response.model": "claude-opus-5-6",
        "gen_ai.response.id": "msg_1",
        "gen_ai.response.finish_reasons": ["tool_use"],
        "gen_ai.response.time_to_first_chunk": 0.25,
        "gen_ai.usage.input_tokens": 3210,
        "gen_ai.usage.cache_read.input_tokens": 200,
        "gen_ai.usage.cache_write.input_tokens": 3000,
        "gen_ai.usage.cache_creation.input_tokens": 3000,
        "gen_ai.usage.output_tokens": 50,
        "gen_ai.usage.reasoning.output_tokens": 20,
        "provevi.cost_usd": 0.25,
        "provevi.activity.id": "call",
        "provevi.activity.kind": "model_call",
        "provevi.activity.name": "claude-opus-5-6",
        "provevi.status": "ok",
        "provevi.routes": ["file", "hook"],
        "provevi.entries": [4, 7],
        "provevi.mapping_version": 1,
    }


def test_usage_and_cost_are_only_on_model_spans_that_know_them() -> None:
    counted = {
        id
        for id, span in spans(WORK).items()
        if any(re.search("usage|cost", key) for key in attributes(span))
    }
    assert counted == {"call"}


def test_gemini_calls_generate_content() -> None:
    assert group(WORK, Style(Veil("omit", KEY)), "gcp.gemini")[1][2].name.startswith("generate_c")


@pytest.mark.parametrize("mode", get_args(ContentMode))
def test_both_encodings_say_the_same(mode: ContentMode) -> None:
    encoded = wire.to_protobuf([group(WORK, Style(Veil(mode, KEY)))])
    assert ExportTraceServiceRequest.FromString(encoded) == parse(export(WORK, mode=mode))


@pytest.mark.parametrize(
    ("server", "address", "port"),
    [("api.example", "api.example", None), ("gw:8443", "gw", 8443), ("[::1]:80", "::1", 80)],
)
def test_a_model_span_names_its_server(server: str, address: str, port: int | None) -> None:
    found = group(WORK, Style(Veil("omit", KEY)), server=server)[1][2].attributes
    assert (found["server.address"], found["server.port"]) == (address, port)


def test_a_turn_that_never_ended_covers_its_work() -> None:
    turn = activity("turn", None, "turn", "prompt", ended_at=None, status="unfinished")
    found = spans(tree(turn, activity("tool", "turn", "tool_call", "Bash", ended_at=at(7))))
    assert found["turn"].end_time_unix_nano == found["tool"].end_time_unix_nano
    assert attributes(found["turn"])["provevi.end_unknown"]


def test_an_event_with_a_path_for_a_name_keeps_it_to_itself() -> None:
    assert b"PRIVATE" not in export(tree(activity("get", None, "event", "GET /PRIVATE")))


@given(st.text(), st.integers(300, 2000))
def test_long_texts_are_shortened_inside_their_json(text: str, most: int) -> None:
    long = text * 200
    call = activity("call", None, "model_call", "m", content={"answer": long, "thinking": long})
    tool = activity("tool", None, "tool_call", "t", content={"input": json.dumps({"a": long})})
    call.parent = tool.parent = "turn"
    _, (said, used) = group(tree(call, tool), Style(Veil("raw", KEY, most_bytes=most)))
    for shown in (
        said.attributes["gen_ai.output.messages"],
        used.attributes["gen_ai.tool.call.arguments"],
    ):
        assert len(shown.encode()) <= most
        assert json.loads(shown)


def test_failures_are_marked() -> None:
    found = spans(WORK, "redact")
    failed = {id: s for id, s in found.items() if s.status.code == Status.STATUS_CODE_ERROR}

    assert {id: attributes(span)["error.type"] for id, span in failed.items()} == {
        "read": "denied",
        "again": "interrupted",
        "refused": "529",
    }
    assert found["refused"].status.message == "PRIVATE error"
    assert attributes(found["refused"])["gen_ai.response.finish_reasons"] == ["error"]


@pytest.mark.parametrize("mode", get_args(ContentMode))
def test_a_failure_always_says_why(mode: ContentMode) -> None:
    found = [spans(WORK, mode)[id].status.message for id in ("read", "again", "refused")]
    told = ["PRIVATE no", "interrupted", "PRIVATE error"]
    assert found == (told if mode in ("redact", "raw") else ["denied", "interrupted", "529"])


def test_a_side_call_gets_no_tools_and_gives_no_answer_to_its_turn() -> None:
    def call(id: str, **fields: Any) -> Activity:
        return activity(id, "turn", "model_call", "m", **fields)

    title = {"routes": ["otlp"], "content": {"answer": "A title"}}
    work = tree(
        activity("turn", None, "turn", "prompt"),
        call("asks", details={"stop_reason": "tool_call"}),
        call("title", **title),
        activity("tool", "turn", "tool_call", "Bash", content={"input": '{"command":"ls"}'}),
        call("answers", content={"answer": "Done."}),
        call("late", **title),
    )
    found = spans(work, "raw")

    def parts(id: str) -> Any:
        return json.loads(attributes(found[id])["gen_ai.output.messages"])[0]["parts"]

    assert parts("asks") == [{"type": "tool_call", "name": "Bash", "arguments": {"command": "ls"}}]
    turn = group(work, Style(Veil("raw", KEY), openinference=True))[1][0]
    assert turn.attributes["output.value"] == "Done."
    assert parts("title") == [{"type": "text", "content": "A title"}]


def for_phoenix(mode: ContentMode) -> dict[str, mapping.Span]:
    found = group(WORK, Style(Veil(mode, KEY), {"team": "web"}, openinference=True))[1]
    return {span.attributes["provevi.activity.id"]: span for span in found}


def test_phoenix_gets_what_its_lists_show() -> None:
    found = for_phoenix("redact")

    def values(key: str) -> dict[str, Any]:
        return {
            id: s.attributes[key] for id, s in found.items() if s.attributes.get(key) is not None
        }

    asked = {"turn": "PRIVATE 設定", "task": ARGUMENTS, "helper": "PRIVATE task"}
    assert values("input.value") == asked
    told = {"turn": "PRIVATE answer", "read": "PRIVATE no", "end": "PRIVATE note"}
    assert values("output.value") == told
    assert values("openinference.span.kind") == {"start": "CHAIN", "end": "CHAIN"}
    assert values("session.id") == {"start": "", "end": ""}
    roots = ("start", "turn", "again", "end")
    assert values("service.version") == dict.fromkeys(roots, "2.1.0")
    assert values("team") == dict.fromkeys(roots, "web")
    assert (found["turn"].status, found["read"].status) == (mapping.OK, mapping.ERROR)


@pytest.mark.parametrize("mode", ["omit", "mask"])
def test_phoenix_gets_no_more_text_than_others(mode: ContentMode) -> None:
    assert b"PRIVATE" not in wire.to_protobuf([({}, for_phoenix(mode).values())])


def test_other_backends_get_nothing_of_phoenix() -> None:
    assert not re.search(rb"openinference|put\.value|session\.id", export(WORK, mode="raw"))
    assert spans(WORK)["turn"].status.code == Status.STATUS_CODE_UNSET


SCALARS = (
    st.text() | st.integers() | st.booleans() | st.floats(allow_nan=False, allow_infinity=False)
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.dictionaries(st.text(), SCALARS | st.lists(st.integers()) | st.lists(st.text())),
    st.sampled_from([0, 1, 127, 128, 16_383, 16_384, 2**21]),
)
def test_protobuf_holds_any_attribute(found: dict[str, Any], size: int) -> None:
    span = mapping.Span(SpanId(b"t" * 16, b"s" * 8), b"p" * 8, "a=b", "é", 1, 0, 2**64 - 1, found)
    groups = [(found, [span, replace(span, attributes={"k": "x" * size}, status=2, message="é")])]
    encoded = wire.to_protobuf(groups)
    assert ExportTraceServiceRequest.FromString(encoded) == parse(
        b"".join(wire.to_json("spans", groups))
    )


def test_ids_depend_only_on_the_agent_and_the_activity() -> None:
    turn = activity("turn", None, "turn", "prompt")
    digest = hashlib.sha256(b"claude-code\0turn").digest()

    for span in (spans(WORK)["turn"], spans(tree(turn), "raw")["turn"]):
        assert (span.trace_id, span.span_id) == (digest[:16], digest[16:24])
    assert spans(tree(turn, agent="codex"))["turn"].trace_id != digest[:16]
    assert export(WORK) == export(WORK)


@pytest.mark.parametrize(
    ("started", "ended", "seconds", "unknown"),
    [
        (at(4).astimezone(timezone(timedelta(hours=9))), at(6), (4, 6), set()),
        (at(4), None, (4, 4), {"provevi.end_unknown"}),
        (None, at(6), (3, 6), {"provevi.start_unknown"}),
        (None, at(2), (2, 2), {"provevi.start_unknown"}),
        (None, None, (3, 3), {"provevi.start_unknown", "provevi.end_unknown"}),
        (at(5), at(4), (5, 5), set()),
    ],
)
def test_times_are_real_or_marked(
    started: datetime | None, ended: datetime | None, seconds: tuple[int, int], unknown: set[str]
) -> None:
    turn = activity("turn", None, "turn", "prompt", started_at=at(3), ended_at=at(9))
    tool = activity("tool", "turn", "tool_call", "Bash", started_at=started, ended_at=ended)

    span = spans(tree(turn, tool))["tool"]

    assert span.start_time_unix_nano == START_NS + seconds[0] * SECOND_NS
    assert span.end_time_unix_nano == START_NS + seconds[1] * SECOND_NS
    assert {key for key in attributes(span) if key.endswith("_unknown")} == unknown


def test_absurd_numbers_leave_the_request_valid() -> None:
    call = activity(
        "call",
        None,
        "model_call",
        "m",
        started_at=datetime(1, 1, 2, tzinfo=UTC),
        ended_at=datetime(9999, 1, 1, tzinfo=UTC),
        tokens=Tokens(output=2**70),
    )
    span = spans(tree(call))["call"]
    assert (span.start_time_unix_nano, span.end_time_unix_nano) == (0, 0)
    assert attributes(span)["gen_ai.usage.output_tokens"] == str(2**70)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(-1, 6), st.booleans()), max_size=8))
def test_a_fork_sends_only_its_own_work_in_whole_traces(shape: list[tuple[int, bool]]) -> None:
    activities = [
        activity(str(n), str(parent), "tool_call", "Bash", inherited_from="old" if copied else None)
        for n, (parent, copied) in enumerate(shape)
    ]

    found = spans(tree(*activities))

    assert list(found) == [a.id for a in activities if not a.inherited_from]
    traces = {span.span_id: span.trace_id for span in found.values()}
    roots = [span.trace_id for span in found.values() if not span.parent_span_id]
    assert sorted(roots) == sorted(set(traces.values()))
    assert all(traces[s.parent_span_id] == s.trace_id for s in found.values() if s.parent_span_id)


@pytest.mark.parametrize("mode", get_args(ContentMode))
def test_text_leaves_only_when_the_mode_allows(mode: ContentMode) -> None:
    data = export(WORK, mode=mode)
    assert (b"PRIVATE" in data) == (mode in ("redact", "raw"))
    assert (b"gen_ai.input.messages" in data) == (mode != "omit")
    assert b"cwd" not in data


def test_omit_leaves_lengths_and_keyed_hashes() -> None:
    found = attributes(spans(WORK)["turn"])
    digest = hmac.digest(KEY, hashlib.sha256("PRIVATE 設定".encode()).digest()[:8], "sha256")[
        :16
    ].hex()

    assert (found["provevi.length.prompt"], found["provevi.hash.prompt"]) == (10, digest)
    assert digest.encode() not in export(WORK, key=b"another key")


def test_mask_keeps_the_structure() -> None:
    found = attributes(spans(WORK, "mask")["task"])
    arguments = re.sub(r":[0-9a-f]{12}]", "]", found["gen_ai.tool.call.arguments"])
    assert json.loads(arguments) == {
        "file_path": "[masked:13]",
        "limit": 5,
        "answers": {"[masked:8]": ["[masked:7]", True]},
    }


@pytest.mark.parametrize(
    "text", ['{"cut": "sho', "1234", '{"a":' * 5000 + "1" + "}" * 5000], ids=len
)
def test_other_input_is_masked_whole(text: str) -> None:
    veil = Veil("mask", KEY)
    assert veil.content("input", text) == f"[masked:{len(text)}:{veil.hash(Measure.of(text))[:12]}]"


def test_redact_gives_what_is_stored() -> None:
    found = {id: attributes(span) for id, span in spans(WORK, "redact").items()}

    assert json.loads(found["turn"]["gen_ai.input.messages"]) == [
        {"role": "user", "parts": [{"type": "text", "content": "PRIVATE 設定"}]}
    ]
    assert json.loads(found["call"]["gen_ai.output.messages"]) == [
        {
            "role": "assistant",
            "parts": [
                {"type": "reasoning", "content": "PRIVATE thought"},
                {"type": "text", "content": "PRIVATE answer"},
                {
                    "type": "tool_call",
                    "id": "toolu_1",
                    "name": "Agent",
                    "arguments": json.loads(ARGUMENTS),
                },
            ],
            "finish_reason": "tool_use",
        }
    ]
    assert found["task"]["gen_ai.tool.call.arguments"] == ARGUMENTS
    assert found["task"]["gen_ai.tool.call.result"] == "PRIVATE output"
    assert "gen_ai.tool.call.result" not in found["read"]
    assert found["read"]["provevi.output"] == "PRIVATE no"
    assert found["end"]["provevi.reason"] == "/PRIVATE/path"


def test_sessions_share_one_request() -> None:
    request = parse(export(WORK, tree(agent="codex"), WORK))
    assert [
        (attributes(part.resource)["service.name"], len(part.scope_spans[0].spans))
        for part in request.resource_spans
    ] == [("claude-code", 9), ("codex", 0), ("claude-code", 9)]
    assert json.loads(export()) == {"resourceSpans": []}


def test_a_session_is_written_before_the_next_is_read() -> None:
    pieces: list[bytes] = []

    def groups() -> Iterator[wire.Group]:
        yield group(WORK, Style(Veil("omit", KEY)))
        assert b"session_end" in b"".join(pieces)

    pieces.extend(wire.to_json("spans", groups()))
