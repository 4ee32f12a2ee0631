"""Spans and logs as a GenAI program sends them."""

import json
from itertools import count

from tests import feed
from tests.transcripts import START

TRACE = "a1" * 16
START_NS = int(START.timestamp()) * 10**9

_ids = count(1)


def value(plain):
    if isinstance(plain, dict):
        return {"kvlistValue": {"values": pairs(plain)}}
    if isinstance(plain, list):
        return {"arrayValue": {"values": list(map(value, plain))}}
    kind = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}
    return {kind[type(plain)]: str(plain) if type(plain) is int else plain}


def pairs(attributes):
    return [{"key": key, "value": value(v)} for key, v in attributes.items() if v is not None]


def span(name, parent=None, attributes=None, at=None, seconds=1, session=None, **fields):
    """Unless `at` says when, each begins a second after the last one that was made."""
    number = next(_ids)
    start = START_NS + (number if at is None else at) * 10**9
    return {
        "traceId": parent["traceId"] if parent else TRACE,
        "spanId": f"{number:016x}",
        "parentSpanId": parent["spanId"] if parent else "",
        "name": name,
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + seconds * 10**9),
        "attributes": pairs({"gen_ai.conversation.id": session} | (attributes or {})),
    } | fields


def agent(parent=None, name="helper", attributes=None, seconds=10**6, **more):
    own = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
    return span(f"invoke_agent {name}", parent, own | (attributes or {}), seconds=seconds, **more)


def chat(parent=None, tokens=(10, 5), attributes=None, model="gpt-4o", **more):
    own = {"gen_ai.operation.name": "chat", "gen_ai.request.model": model}
    if tokens:
        own |= {"gen_ai.usage.input_tokens": tokens[0], "gen_ai.usage.output_tokens": tokens[1]}
    return span(f"chat {model}", parent, own | (attributes or {}), **more)


def tool(parent=None, name="search", attributes=None, **more):
    own = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    return span(f"execute_tool {name}", parent, own | (attributes or {}), **more)


def log(about=None, event=None, body=None, attributes=None, at=0, **fields):
    found = {"timeUnixNano": str(START_NS + at * 10**9), "attributes": pairs(attributes or {})}
    found |= {name: about[name] for name in ("traceId", "spanId") if about}
    return found | {"eventName": event, "body": None if body is None else value(body)} | fields


def messages(*said):
    """Each is a role and its text."""
    return [{"role": role, "parts": [{"type": "text", "content": text}]} for role, text in said]


def saying(prompt=None, answer=None):
    return {
        "gen_ai.input.messages": prompt and json.dumps(messages(("user", prompt))),
        "gen_ai.output.messages": answer and json.dumps(messages(("assistant", answer))),
    }


def request(signal, items, service="shop", resource=None):
    names = {"traces": "Spans", "logs": "Logs", "metrics": "Metrics"}[signal]
    leaves = {"traces": "spans", "logs": "logRecords", "metrics": "metrics"}[signal]
    about = {"attributes": pairs({"service.name": service} | (resource or {}))}
    scope = {"scope": {"name": "a.library"}, leaves: list(items)}
    return {f"resource{names}": [{"resource": about, f"scope{names}": [scope]}]}


def send(store, *items, signal="traces", **about):
    feed.otlp(store, request(signal, items, **about), signal)


def send_each(store, *spans, **about):
    """As a simple span processor does, with the index catching up in between."""
    for each in spans:
        send(store, each, **about)
        store.refresh()
